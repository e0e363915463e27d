description: Eight skills on the shadow gridworld, in each feature space (the paper's Figure 1).
minutes: 1

all:
  data.env: ShadowGrid
  data.num_envs: 128
  data.rollout_length: 32
  model.network.hidden_sizes: [64]
  model.lr: 2e-3
  model.minibatch_size: 512
  model.entropy_coeff: 0.03

stages:
  source:
    model.gamma: 0.9
    data.total_frames: 2e5
  diayn:
    model: DiscriminatorSkillModule
    model.source: source # Sets only the scale of features that need no critic.
    model.features: WholeState
    model.objective: DIAYN
    model.objective.skills: 8
    model.objective.noise: 0.15
    model.gamma: 0.95
    data.total_frames: 4e5
  diayn-xy: {like: diayn, model.features: GridPosition}
  hidden: {like: diayn, model.features: HiddenLayer}
  value: {like: diayn, model.features: ValueSensitivity}
