designs:
  waves:
    backbone: ''
    design: waves
    find_rate: false
    frozen: true
    model: finisher
    preset: quick
    print: base
    recipe: perceptual
    start: champions/prints/base/finisher.safetensors
encoders: {}
locator_studies: {}
prints: {}
scene_sets:
- quick
shipped: 0a0e5e06489a464f107c6564b1528c2d215ec99b1655fe5c4529690730fa303a
