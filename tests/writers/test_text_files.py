from tests.writers.bench import gone, record


def test_urls_lists_each_live_page_once(bench):
    run = bench({"type": "urls"}, {"type": "urls", "path": "gone.txt", "types": ["gone"]})
    page = [record("a"), record("a", id="a2"), gone("a", "a3", type="removed")]
    run.deliver(page, gone("b"), record("c", type="broken_link"), record("d"))
    assert run.output("urls.txt").read_text() == "http://site.test/a\nhttp://site.test/d\n"
    assert run.output("gone.txt").read_text() == "http://site.test/b\n"


def test_print_is_readable_and_safe(bench, capfd):
    run = bench({"type": "print", "path": "out.txt"})
    links = ["http://site.test/b", "http://site.test/c"]
    run.deliver(record("a", type="page", title="Zoë\x1b[2J\nnext", via=None, status=200, links=links, assets=[]))
    expected = (
        "http://site.test/a  (page, new)\n  title: Zoë\\x1b[2J\n    next\n  status: 200\n"
        "  links (2):\n    http://site.test/b\n    http://site.test/c\n  assets (0):\n\n"
    )
    assert capfd.readouterr().out == expected
    run.output("out.txt").unlink()
    run.deliver()
    assert (capfd.readouterr().out, run.output("out.txt").read_text()) == ("", expected)
