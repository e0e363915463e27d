description: The default features and skills on a task about height and heading, in which x and y do not matter.
minutes: 8

all:
  data.env: Posture
  data.num_envs: 128
  data.total_frames: 1e6
  model.network.initial_log_std: 0
  model.minibatch_size: 512

stages:
  source: {model.gamma: 0.98, model.lr: 2e-3}
  skills: {model: DiscriminatorSkillModule, model.source: source, model.network.goal_layer: 0}
  random-features: {like: skills, model.features: ValueSensitivity, model.features.untrained: true}
