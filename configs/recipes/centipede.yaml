description: A teacher with 6 legs speeds up a student with 8, against scratch and the published baselines.
minutes: 40

all:
  data.env: Locomotion
  data.env.body: Centipede
  data.env.body.legs: 8
  data.total_frames: 1e6
  model.network.initial_log_std: -1.4
  model.network.squash: false
  model.gae_lambda: 0.8
  model.lr: 5e-4
  model.epochs: 5

stages:
  teacher:
    shared: true
    data.env.body.legs: 6
    data.total_frames: 4e6
    model.network.initial_log_std: -1.6
    model.gae_lambda: 0.95
  scratch: {model.network.initial_gain: 0.4}
  mlpp: {like: scratch, model: MLPPModule, model.teacher: teacher, baseline: scratch}
  mikt:
    like: scratch
    baseline: scratch
    model: MIKTModule
    model.teacher: teacher
    model.network.initial_gain: 0.8  # Mixing halves it at first.
    model.encoder_sizes: [128]
    model.information_coeff: 10
    model.coupling_coeff: 0.01
    model.mixing_speed: 10
  untrained-teacher: {like: mikt, model.untrained_teacher: true}
  graft:
    like: scratch
    baseline: scratch
    model: GraftModule
    model.teacher: teacher
    model.network.initial_gain: 0.8  # As for MIKT. A start by name has the teacher's weights instead.
