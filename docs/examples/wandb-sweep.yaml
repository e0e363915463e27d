# Give this file to `wandb sweep`, and then run `wandb agent` with the id that it prints.
method: random
metric: {name: episode_return, goal: maximize}
parameters:
  model.lr: {distribution: log_uniform_values, min: 1.0e-4, max: 3.0e-3}
  model.epochs: {values: [4, 8]}
  seed_everything: {values: [100, 101, 102]}
# A shell names the folder, because the agent fills in its own macros before it has chosen the run's id.
command:
  - sh
  - -c
  - exec skillgraft fit --config cartpole --wandb skillgraft --out "runs/sweep/$WANDB_RUN_ID" "$@"
  - skillgraft
  - ${args}
