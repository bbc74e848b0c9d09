from tests.rig.fleet import codes
from tests.rig.web import index, redirect, urlset


def test_site_scope_is_the_host_less_www_and_its_subdomains(fleet, web):
    inside = ["http://scope.test/a", "https://www.scope.test:8443/b", "http://x.y.scope.test/c"]
    outside = ["http://notscope.test/", "http://scope.test.evil.test/", "http://scope.test@evil.test/"]
    site = web.site({"/sitemap.xml": urlset(*inside, *outside)}, "http://www.scope.test")
    (problem,) = fleet.harvest(site).problems
    assert (problem.code, problem.count, fleet.pages(site)) == ("out-of-scope", 3, sorted(inside))
    assert fleet.harvest(site, scope="any").added == 3


def test_host_that_robots_redirects_to_is_in_scope_even_while_robots_is_missing(fleet, web):
    new = web.site({"/robots.txt": "Sitemap: /s.xml", "/s.xml": urlset("/a")})
    old = web.site({"/robots.txt": redirect(f"{new.root}/robots.txt")})
    fleet.harvest(old)
    del old.files["/robots.txt"]
    assert fleet.harvest(old, force=True).state == "complete"
    assert fleet.pages(old) == [f"{new.root}/a"]


def test_directory_scope_is_the_sitemaps_own_folder(fleet, web):
    site = web.site({"/robots.txt": "Sitemap: /shop/s.xml", "/shop/s.xml": urlset("/shop/a", "/shopping", "/b")})
    assert codes(fleet.harvest(site, scope="directory")) == ["out-of-scope"]
    assert fleet.pages(site) == ["/shop/a"]


def test_directory_scope_of_another_host_that_robots_names_is_the_root(fleet, web):
    cdn, site = web.site(), web.site()
    cdn.files = {"/maps/i.xml": index("/maps/s.xml"), "/maps/s.xml": urlset(f"{site.root}/a", "/maps/own")}
    site.files = {"/robots.txt": f"Sitemap: {cdn.root}/maps/i.xml"}
    fleet.harvest(site, scope="directory")
    assert fleet.pages(site) == ["/a"]


def test_include_and_exclude_choose_pages(fleet, web):
    site = web.site({"/sitemap.xml": urlset("/p/1", "/p/2?print", "/q/1", "/r/1")})
    assert fleet.harvest(site, include=["/p/", "/q/"], exclude=[r"\?print$"]).problems == []
    assert fleet.pages(site) == ["/p/1", "/q/1"]


def test_sitemap_filters_choose_files(fleet, web):
    site = web.site().shards(shop1=urlset("/a"), shop2=urlset("/b"), blog=urlset("/c"))
    site.files["/sitemap_index.xml"] = urlset("/d")
    assert fleet.harvest(site, sitemap_include=["shop"], sitemap_exclude=["shop2"]).state == "complete"
    assert fleet.pages(site) == ["/a"]
    assert not {"/shop2.xml", "/blog.xml"} & set(site.asked)


def test_url_listed_twice_has_the_entry_with_the_latest_lastmod(fleet, web):
    site = web.site().shards(
        one=urlset("/a 2026-01-01", "/b", "/b 2026-03-01", "/c 2026-05-01"), two=urlset("/a 2026-02-01", "/c")
    )
    assert fleet.harvest(site).added == 3
    found = {row["url"][-1]: (row["lastmod"][:7], row["sitemap"][-7:]) for row in fleet.entries(site)}
    assert found == {"a": ("2026-02", "two.xml"), "b": ("2026-03", "one.xml"), "c": ("2026-05", "one.xml")}
