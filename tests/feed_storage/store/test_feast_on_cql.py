"""The Feast plug-in writes to the CQL store when its configuration names one."""

from datetime import UTC, datetime

import pandas as pd
import pytest
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, ValueType
from feast.types import Float32

from feature_store.registration import PLUG_IN


@pytest.mark.filterwarnings("ignore::DeprecationWarning:feast")
def test_rows_round_trip_through_the_cql_store(store_url, tmp_path):
    online = f"{{type: {PLUG_IN}, data_dir: ., store_url: '{store_url}', redis_url: '${{NOT_SET}}'}}"
    (tmp_path / "feature_store.yaml").write_text(
        f"project: own\nprovider: local\nregistry: r.db\nonline_store: {online}"
    )
    rows = pd.DataFrame({"author_id": ["author"], "trust": [0.5], "time": [datetime.now(UTC)]})
    rows.to_parquet(tmp_path / "rows.parquet")
    author = Entity(name="author", join_keys=["author_id"], value_type=ValueType.STRING)
    source = FileSource(path=str(tmp_path / "rows.parquet"), timestamp_field="time")
    feast = FeatureStore(repo_path=str(tmp_path))
    feast.apply(
        [author, FeatureView(name="own", entities=[author], schema=[Field(name="trust", dtype=Float32)], source=source)]
    )

    feast.write_to_online_store("own", rows)

    assert feast.get_online_features(["own:trust"], [{"author_id": "author"}]).to_dict()["trust"] == [0.5]
    assert not (tmp_path / "store.sqlite").exists()
