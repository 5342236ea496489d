# What each step reads and writes. This file alone decides what is stale.
# `livetee onboard` and `livetee print add` list their work in catalog.yaml.
vars:
  - catalog.yaml

stages:
  # Scenes: one set for each preset in use.
  simulate:
    foreach: ${scene_sets}
    do:
      cmd: livetee stage simulate ${item}
      params: [seed, "presets.${item}.simulate"]
      outs: ["data/simulations/${item}"]
  render:
    foreach: ${scene_sets}
    do:
      cmd: livetee stage render ${item}
      params: [seed, "presets.${item}.render"]
      deps: ["data/simulations/${item}"]
      outs: ["data/scenes/${item}"]
