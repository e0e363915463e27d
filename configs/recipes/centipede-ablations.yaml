description: MIKT's encoder ablations, an untrained teacher, and teachers less and less like the student.
minutes: 65
extends: centipede

stages:
  mlpp: null
  without-information-loss: {like: mikt, model.information_coeff: 0}
  without-rl-gradients: {like: mikt, model.rl_gradients_to_encoder: false}

  four-teacher: {like: teacher, shared: true, data.env.body.legs: 4, model.lr: 2.5e-4, model.network.initial_gain: 0.4}
  hopper-teacher: {like: teacher, shared: true, data.env.body: Hopper, model.network.initial_log_std: -0.5}
  mikt-from-four: {like: mikt, model.teacher: four-teacher}
  mikt-from-hopper: {like: mikt, model.teacher: hopper-teacher}
  graft-from-hopper: {like: graft, model.teacher: hopper-teacher}
