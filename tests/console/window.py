"""What an operator does on the page, by the names that are on it."""

from playwright.sync_api import expect


class Window:
    def __init__(self, page):
        self.page, self.role = page, page.get_by_role
        self.editor, self.dialog = self.role("textbox", name="Rules in YAML"), self.role("dialog")
        self.problems = self.role("list", name="Problems")

    def region(self, name):
        return self.role("region", name=name, exact=True)

    def press(self, name):
        """The open dialog's button, if there is a dialog."""
        (self.dialog if self.dialog.count() else self.page).get_by_role(
            "button", name=name, exact=True
        ).click()

    def go_to(self, name):
        self.role("navigation").get_by_role("link", name=name).click()

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def write(self, text):
        self.editor.click()
        self.page.keyboard.press("Control+A")
        self.page.keyboard.insert_text(text)

    def append(self, text):
        self.editor.click()
        self.page.keyboard.press("Control+End")
        self.page.keyboard.insert_text(text)

    def text(self):
        return "\n".join(self.editor.locator(".cm-line").all_text_contents())

    def fill_in(self, task, answers, item=None):
        self.press(task)
        if item:
            self.page.keyboard.type(item)
            self.page.keyboard.press("Enter")
            expect(self.dialog.get_by_role("list", name="Chosen items").locator("li").first).to_be_visible()
        for label, value in answers.items():
            field = self.dialog.get_by_label(label, exact=True).first
            (field.select_option if label == "Items whose" else field.fill)(value)
        self.press("Add to draft")
        expect(self.dialog).to_have_count(0)

    def rows(self, side):
        return self.region(side).get_by_role("listitem")

    def shows(self, side, ids):
        expect(self.rows(side).locator(".byline")).to_contain_text([f"{each} · " for each in ids])
        expect(self.rows(side)).to_have_count(len(ids))

    def publish(self, message, author="ann"):
        """From the page of a review."""
        self.page.get_by_label("Message").fill(message)
        self.page.get_by_label("Your name").fill(author)
        self.role("button", name="Publish").click()
        self.sees("is published")
