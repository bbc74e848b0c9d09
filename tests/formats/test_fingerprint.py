from harvester.formats.fingerprint import fingerprint

PAGE = b"<title>Kettles</title><nav>Home</nav><p>Descale the kettle once a month in hard water.</p>"


def test_an_edit_counts_and_a_menu_does_not():
    first = fingerprint(PAGE, "text/html")
    assert len(first) == 8
    assert fingerprint(PAGE.replace(b"Home", b"Start"), "text/html") == first
    assert fingerprint(PAGE.replace(b"month", b"week"), "text/html") != first
    assert fingerprint(PAGE.replace(b"Kettles", b"Urns"), "text/html") != first


def test_a_shell_cannot_be_judged():
    assert fingerprint(b"<title>Shop</title><div id=app></div>", "text/html") is None
