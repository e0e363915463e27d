description: The six pairs of bodies in the MIKT slides, each with scratch, MLPP, MIKT and graft.
minutes: 100
extends: centipede

stages:
  teacher: null
  scratch: null
  mlpp: null
  mikt: null
  untrained-teacher: null
  graft: null

  four-teacher: {like: teacher, shared: true, data.env.body.legs: 4, model.lr: 2.5e-4, model.network.initial_gain: 0.4}
  six-teacher: {like: teacher, shared: true}

  eight-scratch: {like: scratch, baseline: eight-scratch}
  four-to-eight-mlpp: {like: eight-scratch, model: MLPPModule, model.teacher: four-teacher}
  four-to-eight-mikt: {like: mikt, baseline: eight-scratch, model.teacher: four-teacher}
  four-to-eight-graft: {like: graft, baseline: eight-scratch, model.teacher: four-teacher}

  six-scratch: {like: scratch, baseline: six-scratch, data.env.body.legs: 6}
  four-to-six-mlpp: {like: six-scratch, model: MLPPModule, model.teacher: four-teacher}
  four-to-six-mikt: {like: mikt, baseline: six-scratch, model.teacher: four-teacher, data.env.body.legs: 6}
  four-to-six-graft: {like: graft, baseline: six-scratch, model.teacher: four-teacher, data.env.body.legs: 6}

  cp-six-scratch: {like: scratch, baseline: cp-six-scratch, data.env.body.legs: 6, data.env.body.crippled: true}
  four-to-cp-six-mlpp: {like: cp-six-scratch, model: MLPPModule, model.teacher: four-teacher}
  four-to-cp-six-mikt: {like: mikt, baseline: cp-six-scratch, model.teacher: four-teacher, data.env.body.legs: 6, data.env.body.crippled: true}
  four-to-cp-six-graft: {like: graft, baseline: cp-six-scratch, model.teacher: four-teacher, data.env.body.legs: 6, data.env.body.crippled: true}

  cp-eight-scratch: {like: scratch, baseline: cp-eight-scratch, data.env.body.crippled: true}
  six-to-cp-eight-mlpp: {like: cp-eight-scratch, model: MLPPModule, model.teacher: six-teacher}
  six-to-cp-eight-mikt: {like: mikt, baseline: cp-eight-scratch, model.teacher: six-teacher, data.env.body.crippled: true}
  six-to-cp-eight-graft: {like: graft, baseline: cp-eight-scratch, model.teacher: six-teacher, data.env.body.crippled: true}

  ant-scratch: {like: scratch, baseline: ant-scratch, data.env.body: Ant}
  four-to-ant-mlpp: {like: ant-scratch, model: MLPPModule, model.teacher: four-teacher}
  four-to-ant-mikt: {like: mikt, baseline: ant-scratch, model.teacher: four-teacher, data.env.body: Ant}
  four-to-ant-graft: {like: graft, baseline: ant-scratch, model.teacher: four-teacher, data.env.body: Ant}
  six-to-ant-mlpp: {like: ant-scratch, model: MLPPModule, model.teacher: six-teacher}
  six-to-ant-mikt: {like: mikt, baseline: ant-scratch, model.teacher: six-teacher, data.env.body: Ant}
  six-to-ant-graft: {like: graft, baseline: ant-scratch, model.teacher: six-teacher, data.env.body: Ant}
