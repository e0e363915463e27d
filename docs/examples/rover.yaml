# The Ant's recipe, on another environment.
extends: ant
all:
  data.env: GymnasiumEnv
  data.env.id: rover:Rover-v0
  data.env.goal_keys: [goal]
  data.num_envs: 32
  data.total_frames: 2e5
  model.gamma: 0.9  # Episodes are short.
stages: {diayn: null, diayn-xy: null, hidden: null, distilled: null}
