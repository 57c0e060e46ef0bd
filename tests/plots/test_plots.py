from ratreal.plots.dependence import draw_dependences


def test_a_dependence_graph_without_generators_says_so():
    figure = draw_dependences([], ["x"], {}, "Transcendence degree 1 of 1")
    assert not figure.axes
    assert any("No generator to draw" in text.get_text() for text in figure.texts)
