description: Eight skills on the shadow gridworld, in each feature space (the paper's Figure 1).
minutes: 2

all:
  data.env: ShadowGrid
  data.num_envs: 128
  data.rollout_length: 32
  model.network.hidden_sizes: [64]
  model.gamma: 0.9
  model.minibatch_size: 512

stages:
  source:
    model.lr: 2e-3
    model.entropy_coeff: 0.03
    data.total_frames: 2e5
  diayn:
    model: DiscriminatorSkillModule
    model.features: WholeState
    model.objective: DIAYN
    model.objective.skills: 8
    model.lr: 4e-3
    # Skills that share a cell only part while they still explore.
    model.entropy_coeff: 0.3
    model.anneal_entropy: true
    data.total_frames: 4e5
  diayn-xy: {like: diayn, model.features: GridPosition}
  hidden: {like: diayn, model.source: source, model.features: HiddenLayer}
  value: {like: diayn, model.source: source, model.features: ValueSensitivity}
