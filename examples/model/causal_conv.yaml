name: causal_conv
_target_: causal_conv.CausalConv # FILE.CLASS
hidden: 20 # the rest goes to the class, and can be swept: model.width=2,4
width: 3
