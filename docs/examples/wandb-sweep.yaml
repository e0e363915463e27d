# wandb sweep docs/examples/wandb-sweep.yaml, then wandb agent with the id that it prints.
method: random
metric: {name: episode_return, goal: maximize}
parameters:
  model.lr: {distribution: log_uniform_values, min: 1.0e-4, max: 3.0e-3}
  model.epochs: {values: [4, 8]}
  seed_everything: {values: [100, 101, 102]}
command:
  - skillgraft
  - fit
  - --config=cartpole
  - --wandb=skillgraft
  - --out=runs/sweep/${envvar:WANDB_RUN_ID}
  - ${args}
