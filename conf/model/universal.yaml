# One Transformer layer, applied several times. Its control is model=transformer model.layers=3.
kind: universal
name: universal
layers: 3 # applications
hidden: 20
heads: 4
feedforward: 40
position: time # what the encoding counts: time, none or trajectory
position_base: 10000
window: null # steps that attention sees, the present one included; null is all
p_drop: ${p_drop}
p_mask: ${p_mask}
space: # what tune may change
  position: [time, none]
  p_drop: [0, 0.01]
  fit: # under recipe=fit only
    window: [null, 8]
