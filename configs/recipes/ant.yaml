description: Sixteen DIAYN skills on the Ant, in each feature space (the paper's Figure 2).
minutes: 14

all:
  data.env: Navigation
  data.num_envs: 128
  data.total_frames: 2e6
  model.network.initial_log_std: 0
  model.gamma: 0.98
  model.lr: 2e-3
  model.minibatch_size: 512

stages:
  source:
    data.total_frames: 1.5e6
