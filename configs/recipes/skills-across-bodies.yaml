description: Directional skills carried from 4 legs to 8, and from the Ant to 4 legs, then used on waypoints.
minutes: 55

all:
  data.env: Navigation
  data.env.body: Centipede
  data.env.body.legs: 4
  data.num_envs: 64
  data.total_frames: 2e6
  model.network.initial_log_std: -1
  model.minibatch_size: 512

stages:
  source: {shared: true, model.gamma: 0.98, model.lr: 2e-3}
  teacher: {shared: true, model: DiscriminatorSkillModule, model.source: source, model.network.goal_layer: 0, model.switch_every: 100}
  carried: {like: teacher, model.source: null, model.teacher: teacher, data.env.body.legs: 8, data.total_frames: 1e6}
  untrained-teacher: {like: carried, model.untrained_teacher: true}
  # Discovery from scratch is told x and y, which spares it a source run and can only help it.
  scratch-1m: {like: carried, model.teacher: null, model.features: ChosenEntries}
  scratch: {like: scratch-1m, data.total_frames: 2e6}

  ant-source: {like: source, shared: true, data.env.body: Ant, data.num_envs: 128, model.network.initial_log_std: 0}
  ant-teacher: {like: teacher, shared: true, model.source: ant-source, data.env.body: Ant, data.num_envs: 128, model.network.initial_log_std: 0}
  four-scratch: {like: scratch-1m, data.env.body.legs: 4}
  four-from-ant: {like: carried, model.teacher: ant-teacher, data.env.body.legs: 4}
  four-untrained-teacher: {like: four-from-ant, model.untrained_teacher: true}

  waypoints-meta:
    model: MetaControllerModule
    model.skills: carried
    model.hold: 20
    model.network.initial_log_std: 0
    model.network.goal_layer: 0
    model.lr: 2e-3
    model.epochs: 8
    model.minibatch_size: 128
    data.env.body.legs: 8
    data.env.reward: waypoints
    data.rollout_length: 8
    data.total_frames: 1e6
