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
  dads: {like: directional, model.objective: DADS, model.objective.sees_state: false}

  # Methods that have no source get its 1.8M frames on top.
  vic-state: {like: diayn, model.objective: VIC, model.network.hidden_sizes: [128, 128], data.total_frames: 3.8e6}
  valor-state: {like: diayn, model.objective: VALOR, model.network.hidden_sizes: [128, 128], data.total_frames: 3.8e6}
  metra: {like: directional, model.source: null, model.features: WholeState, model.objective: METRA, data.total_frames: 3.8e6}
  dads-state: {like: metra, model.objective: DADS}
  diayn-xy: {model.network.hidden_sizes: [128, 128], data.total_frames: 3.8e6}

  directional-xy: {like: directional, model.features: ChosenEntries}
  random-features: {like: directional, model.features: ValueSensitivity, model.features.untrained: true}
