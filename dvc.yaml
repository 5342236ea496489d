# What each step reads and writes. This file alone decides what is stale.
# `livetee onboard`, `print add`, `models mockups` and `models tracker` list their work in catalog.yaml.
# code.yaml has a digest of the code that each stage runs. After an upgrade, `livetee sync` renews it.
vars:
  - catalog.yaml

stages:
  # Scenes: one set for each preset in use.
  simulate:
    foreach: ${scene_sets}
    do:
      cmd: livetee stage simulate ${item}
      params: [code.yaml: [simulate], seed, "presets.${item}.simulate"]
      outs: ["data/simulations/${item}"]
  render:
    foreach: ${scene_sets}
    do:
      cmd: livetee stage render ${item}
      params: [code.yaml: [render], seed, "presets.${item}.render"]
      deps: ["data/simulations/${item}"]
      outs: ["data/scenes/${item}"]
  validate_scenes:
    foreach: ${scene_sets}
    do:
      cmd: livetee stage validate_scenes ${item}
      params: [code.yaml: [validate_scenes]]
      deps: ["data/scenes/${item}"]
      outs: ["reports/scenes/${item}/passed.json"]

  # Prints. The base print's models come with the package.
  unpack_base:
    cmd: livetee stage unpack_base base
    params: [code.yaml: [unpack_base], catalog.yaml: [shipped]]
    outs: [champions/prints/base]
  validate_print:
    foreach: ${prints}
    do:
      cmd: livetee stage validate_print ${key}
      params: [code.yaml: [validate_print]]
      deps: ["prints/${key}.png"]
      outs: ["reports/print/${key}/passed.json"]
  # By default, a print fine-tunes the shipped template networks.
  tune_print:
    foreach: ${tuned_prints}
    do:
      cmd: livetee stage tune_print ${key}
      params: [code.yaml: [tune_print], seed, "presets.${item.preset}.tune", catalog.yaml: [shipped_tracker]]
      deps:
        - prints/${key}.png
        - ${item.footage}
        - data/scenes/${item.preset}
        - reports/print/${key}/passed.json
        - reports/scenes/${item.preset}/passed.json
      outs: ["models/prints/${key}/trained"]
  export_tuned_print:
    foreach: ${tuned_prints}
    do:
      cmd: livetee stage export_tuned_print ${key}
      params: [code.yaml: [export_tuned_print], catalog.yaml: [shipped]]
      deps: ["prints/${key}.png", "models/prints/${key}/trained"]
      outs: ["models/prints/${key}/export"]
  evaluate_tuned_print:
    foreach: ${tuned_prints}
    do:
      cmd: livetee stage evaluate_tuned_print ${key}
      params:
        - code.yaml: [evaluate_tuned_print]
        - seed
        - presets.${item.preset}.tune.cases
        - catalog.yaml: [shipped_tracker]
      deps:
        - models/prints/${key}/export
        - data/scenes/${item.preset}
        - ${item.footage}
        - models/prints/${key}/trained
      plots: ["models/prints/${key}/samples": &loss_axes {x: step, y: loss}]
      metrics: ["models/prints/${key}/metrics.json"]
  # With --from-scratch, it gets networks of its own.
  train_locator:
    foreach: ${dedicated_prints}
    do:
      cmd: livetee stage train_locator ${key}
      params:
        - code.yaml: [train_locator]
        - seed
        - presets.${item.preset}.locator
        - catalog.yaml: ["prints.${key}"]
      deps: &print_inputs
        - prints/${key}.png
        - data/scenes/${item.preset}
        - reports/print/${key}/passed.json
        - reports/scenes/${item.preset}/passed.json
      outs: ["models/prints/${key}/locator"]
  train_tracker:
    foreach: ${dedicated_prints}
    do:
      cmd: livetee stage train_tracker ${key}
      params:
        - code.yaml: [train_tracker]
        - seed
        - presets.${item.preset}.tracker
        - catalog.yaml: ["prints.${key}"]
      deps: *print_inputs
      outs: ["models/prints/${key}/tracker"]
  train_general_finisher:
    foreach: ${dedicated_prints}
    do:
      cmd: livetee stage train_general_finisher ${key}
      params:
        - code.yaml: [train_general_finisher]
        - seed
        - presets.${item.preset}.general_finisher
        - catalog.yaml: ["prints.${key}"]
      deps:
        - prints/${key}.png
        - data/scenes/${item.preset}
        - models/prints/${key}/tracker
      outs: ["models/prints/${key}/finisher"]
  export_print:
    foreach: ${dedicated_prints}
    do:
      cmd: livetee stage export_print ${key}
      params: [code.yaml: [export_print]]
      deps:
        - prints/${key}.png
        - models/prints/${key}/locator
        - models/prints/${key}/tracker
        - models/prints/${key}/finisher
      outs: ["models/prints/${key}/export"]
  evaluate_print:
    foreach: ${dedicated_prints}
    do:
      cmd: livetee stage evaluate_print ${key}
      params: [code.yaml: [evaluate_print], seed]
      deps:
        - models/prints/${key}/export
        - data/scenes/${item.preset}
        - models/prints/${key}/locator
        - models/prints/${key}/tracker
        - models/prints/${key}/finisher
      plots: ["models/prints/${key}/samples": *loss_axes]
      metrics: ["models/prints/${key}/metrics.json"]
  register_print:
    foreach: ${prints}
    do:
      cmd: livetee stage register_print ${key}
      params: [code.yaml: [register_print]]
      deps: ["models/prints/${key}/export", "models/prints/${key}/metrics.json"]
      outs:
        - champions/prints/${key}: {persist: true} # the old champion serves while this runs
        - champions/prints/${key}.json: {persist: true}
  compare_locators:
    foreach: ${locator_studies}
    do:
      cmd: livetee stage compare_locators ${key}
      params: [code.yaml: [compare_locators], seed, "presets.${item.preset}.locator"]
      deps: ["champions/prints/${key}", "data/scenes/${item.preset}", "reports/scenes/${item.preset}/passed.json"]
      outs: ["models/locators/${key}"]

  measure_drift_reference:
    foreach: ${drift_references}
    do:
      cmd: livetee stage measure_drift_reference ${key}
      params: [code.yaml: [measure_drift_reference], seed]
      deps: ["champions/prints/${item.print}", "data/scenes/${item.preset}"]
      outs: ["data/drift/${key}.json"]

  # The template networks, which track any print.
  train_template_networks:
    foreach: ${trackers}
    do:
      cmd: livetee stage train_template_networks ${key}
      params:
        - code.yaml: [train_template_networks]
        - seed
        - presets.${item.preset}.template_networks
        - catalog.yaml: ["trackers.${key}", shipped_tracker]
      deps: ["${item.artwork}", "data/scenes/${item.preset}", "reports/scenes/${item.preset}/passed.json"]
      outs: ["models/trackers/${key}/trained"]
  export_tracker:
    foreach: ${trackers}
    do:
      cmd: livetee stage export_tracker ${key}
      params: [code.yaml: [export_tracker]]
      deps: ["models/trackers/${key}/trained"]
      outs: ["models/trackers/${key}/export"]
  evaluate_tracker:
    foreach: ${trackers}
    do:
      cmd: livetee stage evaluate_tracker ${key}
      params:
        - code.yaml: [evaluate_tracker]
        - seed
        - presets.${item.preset}.template_networks.cases
        - catalog.yaml: [shipped_tracker]
      deps:
        - models/trackers/${key}/export
        - data/scenes/${item.preset}
        - models/trackers/${key}/trained
      plots: ["models/trackers/${key}/samples": *loss_axes]
      metrics: ["models/trackers/${key}/metrics.json"]
  register_tracker:
    foreach: ${trackers}
    do:
      cmd: livetee stage register_tracker ${key}
      params: [code.yaml: [register_tracker]]
      deps: ["models/trackers/${key}/export", "models/trackers/${key}/metrics.json"]
      outs:
        - champions/trackers/${key}: {persist: true}
        - champions/trackers/${key}.json: {persist: true}

  # Designs.
  pretrain_encoder:
    foreach: ${encoders}
    do:
      cmd: livetee stage pretrain_encoder ${key}
      params: [code.yaml: [pretrain_encoder], seed, "presets.${item.preset}.encoder"]
      deps: ["data/scenes/${item.preset}", "reports/scenes/${item.preset}/passed.json"]
      outs: ["models/encoders/${key}"]
  validate_design:
    foreach: ${designs}
    do:
      cmd: livetee stage validate_design ${key}
      params: [code.yaml: [validate_design]]
      deps: ["designs/${item.design}.png"]
      outs: ["reports/design/${key}/passed.json"]
  # Flat ink needs no training.
  package_design:
    foreach: ${untrained_designs}
    do:
      cmd: livetee stage package_design ${key}
      params: [code.yaml: [package_design], seed, "presets.${item.preset}.pairs.count"]
      deps:
        - designs/${item.design}.png
        - champions/prints/${item.print}
        - data/scenes/${item.preset}
        - reports/scenes/${item.preset}/passed.json
        - reports/design/${key}/passed.json
      outs: ["models/designs/${key}/export", "models/designs/${key}/samples"]
      metrics: ["models/designs/${key}/metrics.json"]
  # With --recipe or --model, it gets a finisher or a U-Net for one print.
  render_pairs:
    foreach: ${trained_designs}
    do:
      cmd: livetee stage render_pairs ${key}
      params: [code.yaml: [render_pairs], seed, "presets.${item.preset}.pairs"]
      deps:
        - designs/${item.design}.png
        - champions/prints/${item.print}/print.png
        - data/simulations/${item.preset}
        - reports/design/${key}/passed.json
      outs: ["data/pairs/${key}"]
  validate_pairs:
    foreach: ${trained_designs}
    do:
      cmd: livetee stage validate_pairs ${key}
      params: [code.yaml: [validate_pairs]]
      deps: ["data/pairs/${key}", "champions/prints/${item.print}/print.png"]
      outs: ["reports/pairs/${key}/passed.json"]
  train_design:
    foreach: ${trained_designs}
    do:
      cmd: livetee stage train_design ${key}
      params:
        - code.yaml: [train_design]
        - seed
        - presets.${item.preset}.${item.model}
        - presets.${item.preset}.critic
        - presets.${item.preset}.adversarial
        - catalog.yaml: ["designs.${key}"]
      deps:
        - designs/${item.design}.png
        - champions/prints/${item.print}
        - ${item.start}
        - data/scenes/${item.preset}
        - reports/scenes/${item.preset}/passed.json
        - reports/pairs/${key}/passed.json
      outs: ["models/designs/${key}/generator"]
  export_design:
    foreach: ${trained_designs}
    do:
      cmd: livetee stage export_design ${key}
      params: [code.yaml: [export_design]]
      deps: ["models/designs/${key}/generator", "designs/${item.design}.png"]
      outs: ["models/designs/${key}/export"]
  evaluate_design:
    foreach: ${trained_designs}
    do:
      cmd: livetee stage evaluate_design ${key}
      params: [code.yaml: [evaluate_design]]
      deps:
        - models/designs/${key}/export
        - data/pairs/${key}
        - champions/prints/${item.print}
        - models/designs/${key}/generator
      plots: ["models/designs/${key}/samples": *loss_axes]
      metrics: ["models/designs/${key}/metrics.json"]
  # Foil, embroidery and puff get a neural texture, which serves every print and every mock-up.
  render_material:
    foreach: ${material_designs}
    do:
      cmd: livetee stage render_material ${key}
      params:
        - code.yaml: [render_material]
        - seed
        - presets.${item.preset}.material_pairs
        - catalog.yaml: ["designs.${key}.material"]
      deps:
        - designs/${item.design}.png
        - data/simulations/${item.preset}
        - reports/design/${key}/passed.json
      outs: ["data/materials/${key}"]
  validate_material:
    foreach: ${material_designs}
    do:
      cmd: livetee stage validate_material ${key}
      params: [code.yaml: [validate_material]]
      deps: ["data/materials/${key}"]
      outs: ["reports/material/${key}/passed.json"]
  train_material:
    foreach: ${material_designs}
    do:
      cmd: livetee stage train_material ${key}
      params:
        - code.yaml: [train_material]
        - seed
        - presets.${item.preset}.material
        - presets.${item.preset}.critic
        - presets.${item.preset}.adversarial
        - catalog.yaml: ["designs.${key}"]
      deps: ["designs/${item.design}.png", "data/materials/${key}", "reports/material/${key}/passed.json"]
      outs: ["models/designs/${key}/generator"]
  export_material:
    foreach: ${material_designs}
    do:
      cmd: livetee stage export_material ${key}
      params: [code.yaml: [export_material]]
      deps: ["models/designs/${key}/generator", "designs/${item.design}.png", "data/materials/${key}"]
      outs: ["models/designs/${key}/export"]
  evaluate_material:
    foreach: ${material_designs}
    do:
      cmd: livetee stage evaluate_material ${key}
      params: [code.yaml: [evaluate_material]]
      deps: ["models/designs/${key}/export", "data/materials/${key}", "models/designs/${key}/generator"]
      plots: ["models/designs/${key}/samples": *loss_axes]
      metrics: ["models/designs/${key}/metrics.json"]
  register_design:
    foreach: ${designs}
    do:
      cmd: livetee stage register_design ${key}
      params: [code.yaml: [register_design]]
      deps: ["models/designs/${key}/export", "models/designs/${key}/metrics.json"]
      outs:
        - champions/designs/${key}: {persist: true}
        - champions/designs/${key}.json: {persist: true}

  # A design on each photo in garments/.
  render_listing:
    foreach: ${listings}
    do:
      cmd: livetee stage render_listing ${key}
      params: [code.yaml: [render_listing], catalog.yaml: ["listings.${key}.models"]]
      deps: ["designs/${item.design}.png", "${item.photo}"]
      outs: ["${item.output}"]

  # The garment network, which finds a shirt's landmarks and mask.
  render_garments:
    foreach: ${garment_networks}
    do:
      cmd: livetee stage render_garments ${key}
      params: [code.yaml: [render_garments], seed, "presets.${key}.garment_scenes"]
      outs: ["data/garments/${key}"]
  train_garment_network:
    foreach: ${garment_networks}
    do:
      cmd: livetee stage train_garment_network ${key}
      params: [code.yaml: [train_garment_network], seed, "presets.${key}.garment_network"]
      deps: ["data/garments/${key}", "${item.photos}"]
      outs: ["models/garments/${key}/trained"]
  evaluate_garment_network:
    foreach: ${garment_networks}
    do:
      cmd: livetee stage evaluate_garment_network ${key}
      params: [code.yaml: [evaluate_garment_network], seed]
      deps: ["data/garments/${key}", "models/garments/${key}/trained"]
      metrics: ["models/garments/${key}/metrics.json"]

  # Mock-ups on plain shirts.
  cache_latents:
    foreach: ${latent_sets}
    do:
      cmd: livetee stage cache_latents ${item}
      params: [code.yaml: [cache_latents], seed, "presets.${item}.latents"]
      deps: ["data/scenes/${item}", "reports/scenes/${item}/passed.json"]
      outs: ["data/latents/${item}"]
  train_mockup:
    foreach: ${mockups}
    do:
      cmd: livetee stage train_mockup ${key}
      params:
        - code.yaml: [train_mockup]
        - seed
        - presets.${item.preset}.${item.phases[0]}
        - presets.${item.preset}.${item.phases[1]}
      deps: ["${item.data}", "${item.photos}", "reports/scenes/${item.preset}/passed.json"]
      outs: ["models/mockups/${key}/trained"]
  export_mockup:
    foreach: ${mockups}
    do:
      cmd: livetee stage export_mockup ${key}
      params: [code.yaml: [export_mockup]]
      deps: ["models/mockups/${key}/trained"]
      outs: ["models/mockups/${key}/export"]
  evaluate_mockup:
    foreach: ${mockups}
    do:
      cmd: livetee stage evaluate_mockup ${key}
      params: [code.yaml: [evaluate_mockup], seed]
      deps:
        - models/mockups/${key}/export
        - data/scenes/${item.preset}
        - models/mockups/${key}/trained
      plots: ["models/mockups/${key}/samples": *loss_axes]
      metrics: ["models/mockups/${key}/metrics.json"]
  register_mockup:
    foreach: ${mockups}
    do:
      cmd: livetee stage register_mockup ${key}
      params: [code.yaml: [register_mockup]]
      deps: ["models/mockups/${key}/export", "models/mockups/${key}/metrics.json"]
      outs:
        - champions/mockups/${key}: {persist: true}
        - champions/mockups/${key}.json: {persist: true}
