import json

from tests.service.released_routes import OUTLINE, outlines, walk


def test_every_route_of_the_first_release_answers_with_its_fields_and_states(service):
    now = outlines(walk(service))
    released = json.loads(OUTLINE.read_text())
    assert now.keys() == released.keys()
    assert {route: lost for route, lines in released.items() if (lost := set(lines) - set(now[route]))} == {}
