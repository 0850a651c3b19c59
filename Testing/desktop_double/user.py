"""Finding and working widgets by what they show, as a user does."""

from PySide6 import QtCore, QtTest, QtWidgets

from desktop_double.editor import qMRMLSegmentEditorWidget
from desktop_double.proxy import native
from support.slicer_scene import add_node


class User:
    def __init__(self, widget):
        self.root = native(widget)

    def all(self, kind):
        return [widget for widget in self.root.findChildren(kind) if widget.isVisible()]

    def button(self, text):
        (found,) = (button for button in self.all(QtWidgets.QAbstractButton) if button.text() == text)
        return found

    def offers(self, text):
        return any(button.text() == text and button.isEnabled() for button in self.all(QtWidgets.QAbstractButton))

    def click(self, text):
        assert self.offers(text), f"{text} is hidden or disabled"
        self.button(text).click()

    def field(self, label):
        for form in self.root.findChildren(QtWidgets.QFormLayout):
            for row in range(form.rowCount()):
                item = form.itemAt(row, form.ItemRole.LabelRole)
                if item is not None and item.widget().isVisible() and item.widget().text() == label:
                    field = form.itemAt(row, form.ItemRole.FieldRole)
                    return field.widget() or field.layout().itemAt(0).widget()
        raise LookupError(label)

    def choose(self, text, box=None):
        if box is None:
            (box,) = (each for each in self.all(QtWidgets.QComboBox) if each.findText(text) >= 0)
        assert box.isEnabled()
        index = box.findText(text)
        assert index >= 0
        box.setCurrentIndex(index)
        box.activated.emit(index)

    def text(self):
        return "\n".join(label.text() for label in self.all(QtWidgets.QLabel))

    @property
    def tree(self):
        (tree,) = self.all(QtWidgets.QTreeWidget)
        return tree

    def rows(self):
        """Tree items by path, such as "Vessel/Lumen"."""

        def below(item, path):
            for child in map(item.child, range(item.childCount())):
                yield path + child.text(0), child
                yield from below(child, f"{path}{child.text(0)}/")

        return dict(below(self.tree.invisibleRootItem(), ""))

    def select(self, *paths):
        for number, path in enumerate(paths):
            QtWidgets.QApplication.processEvents()
            self.tree.scrollToItem(self.rows()[path])
            held = QtCore.Qt.ControlModifier if number else QtCore.Qt.NoModifier
            place = self.tree.visualRect(self.tree.indexFromItem(self.rows()[path])).center()
            QtTest.QTest.mouseClick(self.tree.viewport(), QtCore.Qt.LeftButton, held, place)

    def cell(self, path, title):
        titles = [self.tree.headerItem().text(column) for column in range(self.tree.columnCount())]
        return self.tree.itemWidget(self.rows()[path], titles.index(title))


class Workplace(User):
    """In the Segment Editor, with an effect chosen."""

    def __init__(self, desktop, case, effect="Max-flow"):
        self.desktop, self.editor = desktop, qMRMLSegmentEditorWidget()
        super().__init__(self.editor)
        self.editor.setMRMLSegmentEditorNode(add_node("SegmentEditor"))
        self.editor.setSegmentationNode(case.segmentation)
        self.editor.setSourceVolumeNode(case.volume)
        self.editor.show()
        self.editor.setActiveEffectByName(effect)
        self.live = self.editor.activeEffect().self().controls.live

    def settle(self):
        self.desktop.wait(lambda: self.live.current or not self.live.active)
