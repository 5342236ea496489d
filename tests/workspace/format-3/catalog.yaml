designs: {}
encoders: {}
latent_sets: []
locator_studies: {}
mockups: {}
prints:
  poster:
    from_scratch: false
    preset: quick
scene_sets:
- quick
shipped: ''
