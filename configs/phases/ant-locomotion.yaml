# Gymnasium's Ant task on the threaded simulator.
model:
  class_path: PPOModule
  init_args:
    network: {initial_log_std: -1.6, initial_gain: 0.3, squash: false}
    gae_lambda: 0.8
    lr: 5e-4
    epochs: 5
data:
  env:
    class_path: Locomotion
    init_args: {body: Ant}
  total_frames: 2e6
