description: Teachers with 4 and 6 legs together, for a student with 8, over 2M frames.
minutes: 45
extends: centipede

stages:
  mlpp: null
  untrained-teacher: null
  four-teacher: {like: teacher, shared: true, data.env.body.legs: 4, model.lr: 2.5e-4, model.network.initial_gain: 0.4}
  scratch: {data.total_frames: 2e6}
  mikt: {model.teacher: [four-teacher, teacher], data.total_frames: 2e6}
  graft: {model.teacher: [four-teacher, teacher], data.total_frames: 2e6}
