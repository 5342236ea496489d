designs: {}
encoders: {}
latent_sets: []
locator_studies: {}
mockups: {}
prints: {}
scene_sets: []
shipped: ''
