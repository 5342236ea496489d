designs:
  waves: {design: waves, preset: mine, print: base, recipe: nogan}
prints: {}
scene_sets: [mine]
shipped: ''
