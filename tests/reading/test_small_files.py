from outgrow import limits


def test_a_file_of_little_more_than_a_page_is_read_whole(world, agent):
    text = "a line of code, ...\n" * (limits.UNPAGED_SIZE // 20)
    world.file("fits.py", text)
    world.file("long.py", text + "\n")
    assert len(text) > limits.INLINE_CHARS and agent.call("read_file", "fits.py").text == text
    assert "read_file('long.py', line=" in agent.call("read_file", "long.py").text
