"""A window that records mouse or pen strokes with their times."""

import tkinter as tk
from collections.abc import Callable
from tkinter import messagebox, ttk

import numpy as np

RATE = 100  # rows a second
LATEST_MOVE = (
    0.03  # seconds: a pointer that was silent for longer stood still until this long before it moved
)
WIDTH, HEIGHT = 800, 600
Stroke = list[tuple[float, float, float]]  # seconds, x, y in pixels with y pointing up


def sampled(stroke: Stroke) -> np.ndarray:
    """A stroke at RATE, as [rows, (t, x, y)]. A resting pointer sends no events, yet has rows here."""
    events = stroke[:1]
    for event in stroke[1:]:
        if event[0] - events[-1][0] > 2 * LATEST_MOVE:
            events.append((event[0] - LATEST_MOVE, *events[-1][1:]))
        events.append(event)
    t, x, y = np.array(events).T
    grid = t[0] + np.arange(max(np.ceil((t[-1] - t[0]) * RATE), 2) + 1) / RATE
    return np.column_stack([grid, np.interp(grid, t, x), np.interp(grid, t, y)])


def as_csv(strokes: list[Stroke]) -> str:
    began = strokes[0][0][0]
    rows = [
        f"{number},{t - began:.3f},{x:.2f},{y:.2f}\n"
        for number, stroke in enumerate(strokes, 1)
        for t, x, y in sampled(stroke)
    ]
    return "stroke,t,x,y\n" + "".join(rows)


class Window:
    """`save` takes the CSV text. If it raises OSError the window stays open, with its strokes."""

    def __init__(self, title: str, save: Callable[[str], None]) -> None:
        self.strokes: list[Stroke] = []
        self._current: Stroke = []
        self._began = 0
        self._save = save
        self.root = tk.Tk()
        self.root.title(title)
        self.root.resizable(False, False)
        self.canvas = tk.Canvas(self.root, width=WIDTH, height=HEIGHT, background="white", cursor="pencil")
        self.canvas.pack()
        bar = ttk.Frame(self.root, padding=6)
        bar.pack(fill="x")
        self._status = ttk.Label(bar)
        self._status.pack(side="left")
        ttk.Button(bar, text="Save and close (Enter)", command=self.finish).pack(side="right")
        ttk.Button(bar, text="Undo (Ctrl+Z)", command=self.undo).pack(side="right", padx=6)

        self.canvas.bind("<ButtonPress-1>", self._move)
        self.canvas.bind("<B1-Motion>", self._move)
        self.canvas.bind("<ButtonRelease-1>", self._lift)
        for key in ("<Control-z>", "<Control-Z>", "<BackSpace>"):
            self.root.bind(key, lambda _: self.undo())
        for key in ("<Return>", "<KP_Enter>", "<Control-s>"):
            self.root.bind(key, lambda _: self.finish())
        self.root.bind("<Escape>", lambda _: self.close())
        self.root.protocol("WM_DELETE_WINDOW", self.close)
        self._show_count()

    def _show_count(self) -> None:
        count = len(self.strokes)
        self._status["text"] = f"Strokes: {count}" if count else "Draw. Each stroke becomes one trajectory."

    def _move(self, event: tk.Event) -> None:
        tag = f"stroke{len(self.strokes)}"
        if self._current:
            _, x, y = self._current[-1]
            self.canvas.create_line(x, HEIGHT - y, event.x, event.y, width=2, fill="#1f4e79", tags=tag)
        else:
            self.canvas.create_oval(
                event.x - 3, event.y - 3, event.x + 3, event.y + 3, fill="#1f4e79", tags=tag
            )
        # The event's own time, in milliseconds on a clock that wraps at 32 bits, is right under load too.
        if not self.strokes and not self._current:
            self._began = event.time
        self._current.append(((event.time - self._began) % 2**32 / 1000, event.x, HEIGHT - event.y))

    def _lift(self, event: tk.Event) -> None:
        if self._current:
            self._move(event)
            self._end_stroke()

    def _end_stroke(self) -> None:
        if len({point[1:] for point in self._current}) > 1:
            self.strokes.append(self._current)
        else:  # a click is no movement
            self.canvas.delete(f"stroke{len(self.strokes)}")
        self._current = []
        self._show_count()

    def undo(self) -> None:
        if self.strokes and not self._current:
            self.strokes.pop()
            self.canvas.delete(f"stroke{len(self.strokes)}")
            self._show_count()

    def finish(self) -> None:
        self._end_stroke()
        if not self.strokes:
            self._status["text"] = "Nothing to save yet. Draw a stroke, or leave with Esc."
            return
        try:
            self._save(as_csv(self.strokes))
        except OSError as error:
            messagebox.showerror(
                "Not saved", f"{error}\n\nThe drawing is still here. Mend that and save again."
            )
        else:
            self.root.destroy()

    def close(self) -> None:
        keep = messagebox.askyesnocancel("Close", "Save the drawing?") if self.strokes else False
        if keep:
            self.finish()
        elif keep is not None:
            self.root.destroy()

    def run(self) -> None:
        # Tk sleeps through Ctrl+C in the terminal unless something wakes it.
        self.root.tk.eval("proc wake {} {after 200 wake}; wake")
        self.root.mainloop()
