description: Sixteen DIAYN skills on the Ant, in each feature space (the paper's Figure 2).
minutes: 25

all:
  data.env: Navigation
  data.num_envs: 128
  model.network.initial_log_std: 0
  model.lr: 2e-3
  model.minibatch_size: 512

stages:
  source:
    model.gamma: 0.98
    data.total_frames: 1.8e6
  diayn:
    model: DiscriminatorSkillModule
    model.features: WholeState
    model.objective: DIAYN
    model.objective.noise: 0.6
    model.objective.noise_ramp: 1
    model.network.goal_layer: 0
    data.total_frames: 2e6
  # This control takes only the unit of its noise from the source.
  diayn-xy: {like: diayn, model.source: source, model.features: ChosenEntries}
  # The paper's method as written, and so without noise.
  hidden: {like: diayn, model.source: source, model.features: HiddenLayer, model.objective.noise: 0}
  distilled: {like: diayn, model.source: source, model.features: DistilledCritic}
  value: {like: diayn, model.source: source, model.features: ValueSensitivity}
