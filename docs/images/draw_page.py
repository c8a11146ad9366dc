"""Takes page.png from a run of the demo: its cell under static ratios and then the xApp, and a burst in each loop."""

import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).with_name("page.png")
WIDTH = 1440


def main() -> None:
    command = [sys.executable, "-m", "xapp", "demo", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo, sync_playwright() as playwright:
        try:
            address = next(line.strip() for line in demo.stdout if "#token=" in line)
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": WIDTH, "height": 1200})
            page.goto(address)
            page.get_by_role("button", name="Watch").click()
            for buttons, wait_s in ((".controls > .controls button", 32), (".switch button:first-child", 12)):
                page.wait_for_timeout(1000 * wait_s)
                page.get_by_role("button", name="Apply").click()
                for button in page.locator(f"#problems {buttons}").all():
                    button.click()
            page.mouse.move(0, 0)
            page.wait_for_timeout(18_000)
            page.evaluate("scrollTo(0, 0)")
            last = page.locator("#problem-cell").bounding_box()
            page.screenshot(
                path=PICTURE, clip={"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 9}
            )
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
