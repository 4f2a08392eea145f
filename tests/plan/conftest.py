import json

import pytest

from finazsm.campaign.start import CampaignOptions, draft


@pytest.fixture
def plan_of(tmp_path):
    def plan_of(*matrix, data=None, time_limit=None, **more):
        (tmp_path / "mine.json").write_text(json.dumps({"matrix": matrix, **more}))
        return draft(
            CampaignOptions(str(tmp_path / "mine.json"), data=data and str(data), time_limit=time_limit)
        )

    return plan_of
