import pytest


@pytest.fixture
def agent(world):
    return world.agent()


@pytest.fixture
def preview(world, agent):
    def preview(name, content=None, rows=False):
        path = world.workspace / name if content is None else world.file(name, content)
        return agent.toolbox.preview(agent.begin(), path, rows)

    return preview
