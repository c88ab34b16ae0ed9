"""A local server for voices: a page, OpenAI's speech API, and Wyoming."""
