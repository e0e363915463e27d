description: Skills on two sparse tasks, by fine-tuning and by a meta-controller, against scratch and DIAYN's skills.
minutes: 45
extends: ant

stages:
  diayn-xy: null
  hidden: null
  distilled: null
  value: null

  # Switches teach a skill to work from anywhere and in mid-stride, and the long horizon not to fall over.
  skills:
    model: DiscriminatorSkillModule
    model.source: source
    model.network.hidden_sizes: [128, 128]
    model.network.goal_layer: 0
    model.gae_lambda: 0.9
    model.lr: 1e-3
    model.switch_every: 100
    data.env.max_steps: 250
    data.rollout_length: 32
    data.total_frames: 2e6
  diayn: {model.network.hidden_sizes: [128, 128], model.switch_every: 100, data.env.max_steps: 250}

  # Scratch gets the source's and the skills' frames too.
  far-goal-scratch:
    baseline: far-goal-scratch
    model.network.hidden_sizes: [128, 128]
    data.env.reward: sparse
    data.env.goals: [[5, 8.660254]]
    data.total_frames: 4.8e6
  far-goal-finetune: {like: far-goal-scratch, model: FineTuneModule, model.skills: skills, model.network: null, model.lr: 3e-4, data.total_frames: 1e6}
  far-goal-meta:
    like: far-goal-scratch
    model: MetaControllerModule
    model.skills: skills
    model.hold: 20
    model.network.hidden_sizes: [64, 64]
    model.network.goal_layer: 0
    model.epochs: 8
    model.minibatch_size: 128
    data.num_envs: 64
    data.rollout_length: 8
    data.total_frames: 1e6
  far-goal-diayn: {like: far-goal-meta, model.skills: diayn}

  waypoints-scratch: {baseline: waypoints-scratch, model.network.hidden_sizes: [128, 128], data.env.reward: waypoints, data.total_frames: 4.8e6}
  waypoints-finetune: {like: far-goal-finetune, baseline: waypoints-scratch, data.env.reward: waypoints}
  waypoints-meta: {like: far-goal-meta, baseline: waypoints-scratch, data.env.reward: waypoints}
  waypoints-diayn: {like: waypoints-meta, model.skills: diayn}
