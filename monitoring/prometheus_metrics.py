"""The app's Prometheus metrics."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from livetee.geometry.surface import Surface
from livetee.monitoring.feature_log import FeatureLog

SOURCES = ("live", "photo", "video")
LATENCY_BUCKETS = (0.005, 0.01, 0.017, 0.025, 0.033, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
CONFIDENCE_BUCKETS = (0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1)

VersionGetter = Callable[[], dict[tuple[str, str], int]]  # returns versions by (kind, name)


class _ChampionCollector(Collector):
    def __init__(self, get_versions: VersionGetter) -> None:
        self._get_versions = get_versions

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(
            "livetee_model_version", "The champion; 0 for shipped or general models.", labels=["kind", "name"]
        )
        for labels, version in self._get_versions().items():
            family.add_metric(labels, version)
        yield family


class ServiceMetrics:
    def __init__(self, get_versions: VersionGetter, feature_log: FeatureLog | None) -> None:
        self.registry, self._feature_log = CollectorRegistry(), feature_log
        self.registry.register(_ChampionCollector(get_versions))
        ProcessCollector(registry=self.registry)
        options: dict = {"namespace": "livetee", "registry": self.registry}
        self.cameras = Gauge("cameras", "Live views that are open.", **options)
        self._confidence = Histogram(
            "confidence", "Of each print found.", buckets=CONFIDENCE_BUCKETS, **options
        )
        options["labelnames"] = ["source"]
        self._frame_seconds = Histogram(
            "frame_seconds", "Decoding, drawing and encoding.", buckets=LATENCY_BUCKETS, **options
        )
        self._frames = Counter("frames", "Photos and frames.", **options)
        self._frames_with_print = Counter(
            "frames_with_print", "Photos and frames with a detected print.", **options
        )
        for metric in (self._frame_seconds, self._frames, self._frames_with_print):
            for source in SOURCES:  # rate() needs a zero sample before the first frame
                metric.labels(source)

    def record_frame(self, source: str, seconds: float, surfaces: list[Surface]) -> None:
        self._frame_seconds.labels(source).observe(seconds)
        self._frames.labels(source).inc()
        self._frames_with_print.labels(source).inc(bool(surfaces))
        for surface in surfaces:
            self._confidence.observe(surface.confidence)
        if surfaces and self._feature_log:
            self._feature_log.add(surfaces[0])
