seed: 7
presets:
  mine: # my own
    simulate: {train: 6, valid: 2, test: 2, frames: 20}
    render: {views: 5, size: 256, samples: 2}
    pairs: {count: 4, size: 256, samples: 4}
    locator: {steps: 50, rate: 0.001}
    tracker: {steps: 50, rate: 0.001}
    general_finisher: {steps: 50, rate: 0.001}
    finisher: {steps: 50, rate: 0.001}
    critic: {steps: 50, rate: 0.001}
    adversarial: {steps: 50, rate: 0.001}
