# The same seed on the same machine gives the same data and, on a CPU, the same weights.
seed: 0

# The gate promotes no model whose video frame takes longer, unless the general finisher's takes about as long.
latency_budget_ms: 33

# A stage that runs for longer is stopped, and its flow fails. The next run resumes it.
stage_timeout_seconds: 172800

# For `livetee schedule`, which reads them when it starts.
schedule:
  timezone: UTC
  nightly: "0 2 * * *" # cron, or null for never
  refresh: "0 3 * * 0"
  print: base # for a new file in designs/
  preset: standard
  settle_seconds: 10 # how long a file must be unchanged before onboarding
  more_simulations: 4 # how many a refresh adds to a preset's `train`
  most_simulations: 64 # the maximum `train` that a refresh sets

# A preset has its own set of scenes, which every print and design with that preset shares.
#   simulate  cloth simulations in each split, half shirts and half sheets
#   render    scenes for each simulation; their size in pixels; Cycles samples
#   pairs     held-out Cycles pairs for each design
#   tune                                 the template networks, fine-tuned on each print
#   template_networks                    the same networks, trained on random prints; both phases hold at most
#                                        `scenes` in memory (2.9 MB each), and are scored on `cases` photos a split
#   locator, tracker, general_finisher   trained for each print that is added with --from-scratch
#   finisher or unet                     trained for each design, at each of `sizes` in turn
#   material_pairs, material             for each design in foil, embroidery or puff: Cycles pairs in each split and
#                                        in a clip, with the side of the `texture`; then the training on them
#   encoder                              pretrained once for each backbone of a U-Net
#   draper, mockup_finisher              for mock-ups by the surface method
#   garment_scenes, garment_network      whole-garment renders in each split, and the network that places mock-ups
#   latents, diffusion                   for mock-ups by diffusion: the autoencoder, with the crops' `size` and
#                                        the number of `samples` to cache; then the denoiser, with its `width`
#   critic, adversarial                  the nogan recipe's last two phases; pix2pix's critic takes the latter's rate
# A phase may also set `batch` (16), `echo` (1: uses of each sample), `checks` (12 validations) and `seconds`,
# a time limit. With `seconds`, the weights depend on the machine's speed.
presets:
  quick:
    simulate: {train: 6, valid: 2, test: 2, frames: 20}
    render: {views: 5, size: 256, samples: 2}
    pairs: {count: 4, size: 256, samples: 4}
    tune: {steps: 40, rate: 0.0003, batch: 8, checks: 2, scenes: 64, cases: 10}
    template_networks: {steps: 200, rate: 0.001, batch: 8, checks: 4, scenes: 64, cases: 10}
    locator: {steps: 600, rate: 0.008}
    tracker: {steps: 600, rate: 0.008}
    general_finisher: {steps: 100, rate: 0.001}
    finisher: {steps: 100, rate: 0.0003}
    material_pairs: {train: 16, valid: 6, test: 4, clip: 6, size: 192, samples: 6, texture: 512}
    material: {steps: 150, rate: 0.02, batch: 8, checks: 3}
    encoder: {steps: 40, rate: 0.001, batch: 8, checks: 2, sizes: [64]}
    unet: {steps: 80, rate: 0.002, batch: 8, checks: 4, sizes: [64]}
    draper: {steps: 400, rate: 0.006}
    mockup_finisher: {steps: 100, rate: 0.001}
    garment_scenes: {train: 60, valid: 8, test: 8, size: 224, samples: 2}
    garment_network: {steps: 400, rate: 0.002, checks: 4}
    latents: {steps: 300, rate: 0.004, size: 112, samples: 1000}
    diffusion: {steps: 400, rate: 0.004, width: 32}
    critic: {steps: 30, rate: 0.002}
    adversarial: {steps: 24, rate: 0.0002}
  standard:
    simulate: {train: 24, valid: 2, test: 4, frames: 30}
    render: {views: 8, size: 384, samples: 2}
    pairs: {count: 8, size: 384, samples: 8}
    tune: {steps: 80, rate: 0.0003, batch: 8, checks: 2, scenes: 192, cases: 16}
    template_networks: {steps: 2000, rate: 0.002, scenes: 256, cases: 32}
    locator: {steps: 2000, rate: 0.008}
    tracker: {steps: 3000, rate: 0.008}
    general_finisher: {steps: 800, rate: 0.002}
    finisher: {steps: 600, rate: 0.0005}
    material_pairs: {train: 40, valid: 8, test: 10, clip: 8, size: 256, samples: 8, texture: 1024}
    material: {steps: 260, rate: 0.02, batch: 8, checks: 2}
    encoder: {steps: 200, rate: 0.001, batch: 8, checks: 4, sizes: [128]}
    unet: {steps: 600, rate: 0.002, batch: 8, checks: 6, sizes: [64, 128]}
    draper: {steps: 3000, rate: 0.006}
    mockup_finisher: {steps: 800, rate: 0.002}
    garment_scenes: {train: 480, valid: 24, test: 24, size: 224, samples: 2}
    garment_network: {steps: 3600, rate: 0.002}
    latents: {steps: 1500, rate: 0.004, size: 112, samples: 10000}
    diffusion: {steps: 3000, rate: 0.004, width: 32}
    critic: {steps: 120, rate: 0.002}
    adversarial: {steps: 96, rate: 0.0002}
  full:
    simulate: {train: 140, valid: 8, test: 8, frames: 30}
    render: {views: 12, size: 384, samples: 2}
    pairs: {count: 24, size: 384, samples: 16}
    tune: {steps: 2000, rate: 0.0005, checks: 8, scenes: 512, cases: 96}
    template_networks: {steps: 30000, rate: 0.004, batch: 64, echo: 4, scenes: 1024, cases: 96}
    locator: {steps: 4000, rate: 0.008}
    tracker: {steps: 39000, rate: 0.008, echo: 2}
    general_finisher: {steps: 25500, rate: 0.004}
    finisher: {steps: 4000, rate: 0.001}
    material_pairs: {train: 400, valid: 32, test: 32, clip: 24, size: 512, samples: 16, texture: 2048}
    material: {steps: 4000, rate: 0.01, sizes: [128]}
    encoder: {steps: 2000, rate: 0.001, sizes: [128, 256]}
    unet: {steps: 12000, rate: 0.002, batch: 8, sizes: [128, 256, 512]}
    draper: {steps: 15000, rate: 0.006, echo: 3}
    mockup_finisher: {steps: 2000, rate: 0.002}
    garment_scenes: {train: 4800, valid: 100, test: 100, size: 256, samples: 2}
    garment_network: {steps: 20000, rate: 0.002}
    latents: {steps: 10000, rate: 0.004, size: 224, samples: 60000}
    diffusion: {steps: 40000, rate: 0.002, batch: 64, width: 96}
    critic: {steps: 400, rate: 0.002}
    adversarial: {steps: 300, rate: 0.0002}
