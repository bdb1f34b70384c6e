import pytest

from bot.storage.database import Database


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.fixture
async def db(url, tmp_path):
    database = await Database.open(tmp_path, url)
    yield database
    await database.close()
