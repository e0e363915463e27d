description: Directional skills carried from 4 legs to 8, and from the Ant to 4 legs, then used on waypoints.
minutes: 65

all:
  data.env: Navigation
  data.env.body: Centipede
  data.env.body.legs: 4
  data.num_envs: 128
  model.network.initial_log_std: -1.4
  model.minibatch_size: 512

stages:
  # Without an end and a price for falling, a centipede learns one somersault and then lies on its back.
  teacher:
    shared: true
    model: DiscriminatorSkillModule
    model.features: ChosenEntries
    model.network.hidden_sizes: [128, 128]
    model.network.goal_layer: 0
    model.gamma: 0.98
    model.gae_lambda: 0.9
    model.switch_every: 100
    model.termination_penalty: 4
    data.env.ends_on_fall: true
    data.rollout_length: 32
    data.total_frames: 4e6
    model.lr: 5e-4
  scratch: {like: teacher, model.lr: 1e-3, data.env.body.legs: 8, data.total_frames: 2e6}
  scratch-1m: {like: scratch, data.total_frames: 1e6}
  carried: {like: scratch-1m, model.features: null, model.teacher: teacher}
  untrained-teacher: {like: carried, model.untrained_teacher: true}

  # These are the `source` and `skills` of ant-downstream.
  ant-source: {shared: true, data.env.body: Ant, model.network.initial_log_std: 0, model.gamma: 0.98, model.lr: 2e-3, data.total_frames: 1.8e6}
  ant-teacher:
    like: teacher
    shared: true
    model.source: ant-source
    model.features: null
    model.network.initial_log_std: 0
    model.gamma: 0.99
    model.lr: 1e-3
    model.termination_penalty: 0
    data.env.body: Ant
    data.env.ends_on_fall: false
    data.env.max_steps: 250
    data.total_frames: 2e6
  four-scratch: {like: scratch-1m, data.env.body.legs: 4}
  # The Ant's features have a longer unit, so this is about the same penalty in metres.
  four-from-ant: {like: carried, model.teacher: ant-teacher, model.termination_penalty: 0.7, data.env.body.legs: 4}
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
    data.num_envs: 64
    data.rollout_length: 8
    data.total_frames: 1e6
