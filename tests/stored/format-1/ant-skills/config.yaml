seed_everything: 0
trainer:
  accelerator: cpu
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: 1
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: null
  log_every_n_steps: null
  enable_checkpointing: false
  enable_progress_bar: false
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: skillgraft.modules.DiscriminatorSkillModule
  init_args:
    source: ant
    features: null
    objective: null
    teacher: null
    untrained_teacher: false
    switch_every: null
    network:
      class_path: skillgraft.modules.Network
      init_args:
        hidden_sizes:
        - 4
        - 4
        activation: elu
        initial_log_std: -0.5
        squash: true
        goal_layer: -1
        channels:
        - 2
        - 2
        observation_clip: 10.0
    gamma: 0.99
    gae_lambda: 0.95
    lr: 0.001
    anneal_lr: true
    epochs: 1
    minibatch_size: 256
    clip_epsilon: 0.2
    entropy_coeff: 0.0
    anneal_entropy: false
    critic_coeff: 0.5
    max_grad_norm: 1.0
data:
  env:
    class_path: skillgraft.envs.Navigation
    init_args:
      body: null
      reward: dense
      goals:
      - - 5.0
        - 0.0
      - - -2.5
        - 4.330127
      - - -2.5
        - -4.330127
      radius: null
      progress_weight: 1.0
      control_cost: 0.01
      waypoints: 4
      waypoint_range: 7.5
      max_steps: 20
      integrator: null
      backend: threads
  num_envs: 2
  rollout_length: 16
  total_frames: 256
  threads: 1
  torch_threads: 1
ckpt_path: null
wandb: null
checkpoint_seconds: 30.0
allow: null
