"""Drives the review page in headless Chromium and Firefox, through Selenium."""

import csv
import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

BROWSER_NAMES = "chromium", "firefox"
TIMEOUT_SECONDS = 30
CHROMIUM_ARGUMENTS = "--headless", "--disable-background-networking", "--disable-component-update"
RECORD_ERRORS_SCRIPT = """() => {
    window.pageErrors = [];
    for (const type of ["error", "unhandledrejection", "securitypolicyviolation"]) {
        addEventListener(type, ({ message, reason, violatedDirective }) =>
            pageErrors.push(`${type}: ${message ?? reason ?? violatedDirective}`));
    }
}"""


class Page:
    """A browser tab. `selector` is always a CSS selector."""

    def __init__(self, driver, download_directory):
        self.driver, self.download_directory = driver, download_directory
        driver.script.pin(RECORD_ERRORS_SCRIPT)

    def open(self, url, ready_selector="#reviewSection"):
        self.driver.get(url)
        self.wait_until(lambda: self.is_visible(ready_selector) or self.list_errors())
        assert not self.list_errors()

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def list_errors(self):
        return self.evaluate("pageErrors")

    def wait_until(self, condition):
        return WebDriverWait(self.driver, TIMEOUT_SECONDS, 0.01).until(lambda _: condition())

    def get_texts(self, selector):
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])].map(node => node.textContent)", selector
        )

    def get_text(self, selector):
        [text] = self.get_texts(selector)
        return text

    def get_cards(self):
        """Returns the 1-based node numbers of each displayed card, with its head first."""
        return self.evaluate(
            """[...document.querySelectorAll('article')].map(card =>
                [...card.querySelectorAll('.row')].map(row => Number(row.dataset.node) + 1))"""
        )

    def is_visible(self, selector):
        return self.evaluate("document.querySelector(arguments[0]).checkVisibility()", selector)

    def click(self, selector):
        element = self.driver.find_element("css selector", selector)
        self.evaluate("arguments[0].scrollIntoView({block: 'end'})", element)
        element.click()

    def click_label(self, node_number, label):
        """Clicks Same (1) or Different (0) in the row of the 1-based node `node_number`."""
        self.click(f".member[data-node='{node_number - 1}'] .label[value='{label}']")

    def select_view(self, name):
        self.click(f"#viewTabs [value={name}]")

    def set_value(self, selector, value):
        self.driver.execute_script(
            """const element = document.querySelector(arguments[0]);
            element.value = arguments[1];
            for (const type of ["input", "change"]) element.dispatchEvent(new Event(type));""",
            selector,
            value,
        )

    def send_keys(self, selector, keys):
        self.driver.find_element("css selector", selector).send_keys(keys)

    def press_keys(self, keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(keys).perform()

    def set_viewport(self, width, height):
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": height}
        )

    def download_csv(self, selector, file_name):
        """Clicks `selector`, and returns the rows of the downloaded file, with its header."""
        path = self.download_directory / file_name
        path.unlink(missing_ok=True)
        self.click(selector)
        self.wait_until(lambda: path.exists() and path.stat().st_size)
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))


@contextmanager
def open_browser(name, download_directory):
    """Yields a `Page` in the browser `name`, one of `BROWSER_NAMES`."""
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = _find_program("chromium", "chromium-browser", "google-chrome")
        options.arguments.extend(CHROMIUM_ARGUMENTS)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        preferences = {
            "download.default_directory": str(download_directory),
            "profile.default_content_setting_values.automatic_downloads": 1,
        }
        options.add_experimental_option("prefs", preferences)
        service = webdriver.ChromeService(_find_program("chromedriver"))
    else:
        options = webdriver.FirefoxOptions()
        options.binary_location = _find_program("firefox", "firefox-esr")
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)  # selects browser.download.dir
        options.set_preference("browser.download.dir", str(download_directory))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        service = webdriver.FirefoxService(_find_program("geckodriver"))
    options.enable_bidi = True
    driver_class = webdriver.Chrome if name == "chromium" else webdriver.Firefox
    with driver_class(options, service) as driver:
        yield Page(driver, download_directory)


def _find_program(*names):
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    return (pytest.fail if "CI" in os.environ else pytest.skip)(f"requires {names[0]} on PATH")
