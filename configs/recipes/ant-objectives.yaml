description: Every skill objective on the Ant, on value features and on the whole state, with controls.
minutes: 65
extends: ant

stages:
  diayn: null
  hidden: null
  distilled: null
  value: null

  # Every skill stage has the same networks.
  directional:
    model: DiscriminatorSkillModule
    model.source: source
    model.network.hidden_sizes: [128, 128]
    model.network.goal_layer: 0
    model.gamma: 0.97
    model.gae_lambda: 0.9
    model.lr: 1e-3
    data.rollout_length: 32
    data.total_frames: 2e6
  vic: {like: value, model.objective: VIC, model.network.hidden_sizes: [128, 128]}
  valor: {like: value, model.objective: VALOR, model.network.hidden_sizes: [128, 128]}
  dads: {like: directional, model.objective: DADS, model.objective.sees_state: false, model.objective.deviation: 4}
  vic-state: {like: diayn, model.objective: VIC, model.network.hidden_sizes: [128, 128]}
  valor-state: {like: diayn, model.objective: VALOR, model.network.hidden_sizes: [128, 128]}

  # The published methods get the source's 1.8M frames on top.
  metra:
    like: directional
    model.source: null
    model.features: WholeState
    model.objective: METRA
    model.gamma: 0.99
    model.gae_lambda: 0.95
    model.entropy_coeff: 0.003
    data.rollout_length: 64
    data.total_frames: 3.8e6
  dads-state: {like: dads, model.source: null, model.features: WholeState, model.objective.deviation: 10, data.total_frames: 3.8e6}
  diayn-xy: {model.network.hidden_sizes: [128, 128], data.total_frames: 3.8e6}

  directional-xy: {like: directional, model.features: ChosenEntries}
  random-features: {like: directional, model.features: ValueSensitivity, model.features.untrained: true}
