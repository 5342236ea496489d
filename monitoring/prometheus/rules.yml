groups:
  - name: livetee
    rules:
      - record: livetee:frame_rate # of one live view
        expr: >
          sum(rate(livetee_frames_total{source="live"}[1m])) / (sum(avg_over_time(livetee_cameras[1m])) > 0)
      - record: livetee:print_share
        expr: >
          sum by (source) (rate(livetee_frames_with_print_total[5m]))
          / (sum by (source) (rate(livetee_frames_total[5m])) > 0)
      - record: livetee:seconds_p95
        expr: histogram_quantile(0.95, sum by (source, le) (rate(livetee_frame_seconds_bucket[5m])))
      - record: livetee:confidence
        expr: sum(rate(livetee_confidence_sum[5m])) / (sum(rate(livetee_confidence_count[5m])) > 0)

      - alert: AppDown
        expr: up{job="livetee"} == 0
        for: 2m
        annotations: {summary: "The app does not answer, or Prometheus has the wrong token."}
      - alert: SlowFrames
        expr: livetee:seconds_p95{source="live"} > 0.05
        for: 5m
        annotations: {summary: "One live frame in 20 takes over 50 ms."}
      - alert: LowFrameRate
        expr: livetee:frame_rate < 15
        for: 5m
        annotations: {summary: "Live views run below 15 frames a second."}
      - alert: PrintSeldomFound
        expr: livetee:print_share < 0.5
        for: 10m
        annotations: {summary: "The print is found in under half of the frames."}
      - alert: LowConfidence
        expr: livetee:confidence < 0.7
        for: 10m
        annotations: {summary: "Prints align poorly. Run `livetee drift`."}
