description: The gridworld's skills on a goal that no source task used.
minutes: 2
extends: gridworld

stages:
  diayn-xy: null
  hidden: null
  scratch:
    baseline: scratch
    data.env.goals: [[1, 5]]
    data.env.start: [3, 3]
    data.num_envs: 32
    model.entropy_coeff: 0.03
    data.total_frames: 4e4
  finetune: {like: scratch, model: FineTuneModule, model.skills: value, model.network: null}
  meta: {like: scratch, model: MetaControllerModule, model.skills: value, model.hold: 4, data.rollout_length: 8}
  meta-diayn: {like: meta, model.skills: diayn}
