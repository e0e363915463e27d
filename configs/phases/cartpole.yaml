# The least that a run needs: a model, an environment and a budget.
model: PPOModule
data:
  env:
    class_path: GymnasiumEnv
    init_args: {id: CartPole-v1}
  total_frames: 1.5e5
