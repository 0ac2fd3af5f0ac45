"""Drives the page of `gkc inspect --html` in Chromium."""

import json
import shutil
import unittest
from pathlib import Path

from playwright.sync_api import sync_playwright
from samples import DIAMOND, LOOP, ODD, SUMS, InFolder, layers

COUNT_PIXELS = """([id, name]) => {
    const canvas = document.getElementById(id), probe = new OffscreenCanvas(1, 1).getContext('2d');
    probe.fillStyle = getComputedStyle(document.documentElement).getPropertyValue(name);
    probe.fillRect(0, 0, 1, 1);
    const words = (pen, w, h) => new Uint32Array(pen.getImageData(0, 0, w, h).data.buffer);
    const [wanted] = words(probe, 1, 1);
    const pixels = words(canvas.getContext('2d'), canvas.width, canvas.height);
    return pixels.filter(pixel => pixel === wanted).length;
}"""


class Page(InFolder):
    @classmethod
    def setUpClass(cls):
        playwright = sync_playwright().start()
        cls.addClassCleanup(playwright.stop)
        cls.browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        cls.addClassCleanup(cls.browser.close)

    def open(self, *options):
        self.gkc("inspect", "g.gkp", "--html", "-o", "g.html", *options)
        self.page = self.browser.new_page(viewport={"width": 1400, "height": 1400})
        troubles, address = [], Path("g.html").resolve().as_uri()
        self.addCleanup(lambda: self.assertEqual(troubles, []))
        self.addCleanup(self.page.close)
        for event in ("pageerror", "dialog"):
            self.page.on(event, lambda trouble: troubles.append(trouble))
        self.page.on("request", lambda r: r.url == address or troubles.append(r.url))
        self.page.goto(address)

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def column(self, number):
        return self.page.locator(f"#rows td:nth-child({number})").all_inner_texts()

    def press(self, within, name):
        self.page.locator(within).get_by_role("button", name=name).first.click()

    def pixels(self, canvas, colour):
        return self.page.evaluate(COUNT_PIXELS, [canvas, f"--{colour}"])

    def click(self, canvas, across, down):
        box = self.page.locator(canvas).bounding_box()
        self.page.mouse.click(box["x"] + across * box["width"], box["y"] + down * box["height"])

    def test_picking_an_op_shows_it_everywhere(self):
        self.compile(DIAMOND)
        self.open()
        self.assertEqual(self.pixels("timeline", "picked") + self.pixels("arena", "related"), 0)
        self.assertGreater(self.pixels("timeline", "critical"), 10 * self.pixels("timeline", "op"))
        self.click("#timeline", 0.5, 0.2)
        self.assertEqual(self.text("#details h3"), "slow")
        self.assertIn(DIAMOND.splitlines()[3], self.page.locator("#details").text_content())
        self.assertIn("slow", self.text("#rows .picked"))
        self.assertGreater(self.pixels("timeline", "picked"), 0)
        self.assertGreater(self.pixels("arena", "related"), 0)

    def test_picking_a_buffer_shows_its_ops(self):
        self.compile(DIAMOND)
        self.open()
        self.page.get_by_role("cell", name="quick", exact=True).click()
        self.page.locator("#details").get_by_role("button", name="a", exact=True).first.click()
        self.assertEqual(
            self.page.locator("#rows .related td:nth-child(2)").all_inner_texts(),
            ["first", "slow", "quick"],
        )
        self.assertRegex(self.text("#details"), r"Live from 0 to 60 us[\s\S]*d, after it")
        self.assertGreater(self.pixels("arena", "picked"), 0)
        self.page.keyboard.press("Escape")
        self.click("#arena", 0.5, 0.7)
        self.assertIn(self.text("#details h3"), ["a", "b"])

    def test_the_table_sorts_and_filters(self):
        self.compile(DIAMOND)
        self.open()
        self.press("#heads", "Predicted")
        self.assertEqual(self.column(2), ["quick", "last", "first", "join", "slow"])
        self.press("#heads", "Predicted")
        self.assertEqual(self.column(2), ["slow", "join", "first", "last", "quick"])
        self.page.fill("#filter", "st")
        self.assertEqual(self.column(2), ["first", "last"])

    def test_the_figures_compare_with_their_bounds_as_the_summary_does(self):
        for objective in ("latency", "memory"):
            self.compile(DIAMOND, f"--objective={objective}")
            self.open()
            summary = self.gkc("inspect", "g.gkp").splitlines()
            for word in ("time ", "arena "):
                line = next(line for line in summary if line.startswith(word))
                self.assertIn(
                    line.removeprefix(word).replace(" predicted", ""), self.text("#figures")
                )

    def test_odd_text_stays_text(self):
        self.compile_odd()
        self.open()
        self.click("#timeline", 0.5, 0.2)
        self.assertEqual(self.page.title(), "g.gkp: main")
        self.assertIn(f"{ODD}</script>", self.text("#figures"))
        self.assertIn(f"{ODD}.gk:4", self.text("#details"))
        self.assertEqual(self.page.locator("img").count(), 0)

    def test_a_loop_opens_and_an_empty_graph_draws(self):
        self.compile(LOOP)
        self.open()
        self.page.get_by_role("cell", name="repeat").click()
        self.press("#details", "Open")
        self.assertEqual(self.column(2), ["inner", "back"])
        self.compile("")
        self.open()
        self.assertEqual(self.text("#count"), "0 shown")

    def test_the_ops_of_a_merged_launch_are_shown_together(self):
        self.compile(
            "input f32 x[6, 8]; output f32 y[6, 8]; for i in 0..6 { y[i] = x[5 - i]; }",
            "--streams=2",
            "--target=h100",
        )
        self.open()
        self.assertEqual(self.column(6), ["0"] * 6)
        self.page.get_by_role("cell", name="copy").first.click()
        self.assertEqual(self.text("#details").partition("Launched with")[2].count("copy"), 5)

    def test_measured_times_are_shown(self):
        self.compile(SUMS, "--target=host")
        profile = json.loads(self.gkc("profile", "g.gkp", "--json", "--iterations=2"))
        profile["ops"][0]["median"] = 777000
        Path("p.json").write_text(json.dumps(profile))
        self.open("--profile=p.json")
        self.assertEqual(self.column(8)[0], "777 ms")
        self.assertIn("777 ms", self.text("#details"))
        self.page.select_option("#times", "predicted")
        self.assertNotIn("777 ms", self.text("#details"))
        self.compile(DIAMOND)
        self.gkc("inspect", "g.gkp", "--html", "--profile=p.json", status=1)

    def test_ten_thousand_ops(self):
        self.assertEqual(len(self.compile(layers(500, 20), "--effort=0")["ops"]), 10000)
        self.open()
        self.assertLess(self.page.locator("*").count(), 1000)
        self.page.locator("#table").evaluate("table => table.scrollTop = table.scrollHeight")
        self.page.get_by_role("cell", name="9999", exact=True).click()
        self.assertEqual(self.text("#details h3"), "finish")
        narrow = self.pixels("timeline", "picked")
        for _ in range(8):
            self.page.click("#zoom-in")
        self.assertGreater(self.pixels("timeline", "picked"), 10 * narrow)


if __name__ == "__main__":
    unittest.main()
