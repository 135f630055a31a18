"""The main limits on size, time and count. Sizes are bytes and times seconds unless named otherwise."""

KIB = 1024
MIB = 1024 * KIB

# One request's budget, unless config.json or an option sets another
BUDGET_STEPS = 25
BUDGET_TIME = 300
BUDGET_TOKENS = 200_000
BUDGET_DOLLARS = 1.0

# Requests and replies
REQUEST_TOKENS = 4_000  # a longer request is attached as a file
ATTACHMENT_SIZE = 1024 * MIB  # piped input
KEPT_RESULT_TIME = 30 * 24 * 3600  # a chat's long results and images, after the last of them
PREVIEWED_FILES = 5  # of those that one request names
IMAGES_IN_PROMPT = 4
INLINE_CHARS = 4_000  # one page, attachment or excerpt
RESULT_CHARS = 8_000  # a longer one is stored and described; below that, a second look costs more
UNPAGED_SIZE = 5_000  # a text file of this size is given whole, and not as a page and a bit
PROMPT_TOKENS = 12_000  # per model request: under Gemma's 16,000 a minute, with room for a wrong estimate
HISTORY_TOKENS = 3_000  # of those, for earlier turns
RECENT_TURNS = 16
MESSAGE_TOKENS = 1_200  # for the user's own messages from the turns before those
MESSAGE_CHARS = 1_000  # of one of those, from both its ends
KEPT_MESSAGES = 1_000  # from which they are chosen
REPLY_TOKENS = 8_192
REPLY_CHARS = 200_000  # for a server that ignores REPLY_TOKENS
COLLAPSE_CHARS = 1_000  # of one stretch of text, over and over, at the end of a reply
CALLS_PER_REPLY = 16
ARGUMENT_DEPTH = 50
REPEATS = 3  # the same call and result, or malformed replies, in a row
CHAT_LINE_SIZE = 16 * MIB
MENTIONED_TOKENS = 4_000  # for all the files named with @
INSTRUCTIONS_CHARS = 8_000  # AGENTS.md

# The model service
MODEL_ATTEMPTS = 3  # per model, on server errors and broken streams
MODEL_STALL_TIME = 60
MODEL_REST_TIME = 300  # for one that keeps failing, while its role has another
RECHECK_TIME = 10  # for a model that has failed to show that it is back
RECHECKS_TIME = 15  # for all of those in one request
OUTAGE_MEMORY = 24 * 3600
QUOTA_FALLBACK_TIME = 10  # a longer wait moves on to the role's next model, if one is free
QUOTA_WAIT_TIME = 120  # a server that asks for more is not waited for
QUOTA_WAITS = 5  # for each model, since the budget does not bound them
BACKGROUND_SHARE = 0.5  # of a minute's quota, for reflection
PROMPT_IMAGES_SIZE = 12 * MIB  # in base64 a third more, and the Gemini API takes 20 MB in all
RESPONSE_SIZE = 32 * MIB
RETIRED_MODEL_MEMORY = 24 * 3600

# Files
CONFIG_SIZE = 1 * MIB  # config.json, .env and AGENTS.md
MANIFEST_SIZE = 64 * MIB
SHORTEST_MASKED = 8  # masking "dummy" or "1" everywhere would garble results and protect nothing
MASKED_PIECE = 12  # of a secret that was cut in two
EDITABLE_FILE_SIZE = 10 * MIB
WAIT_TIME = 300
UNDONE_REQUESTS = 20  # how far back `outgrow undo` can go
UNDO_TIME = 30 * 24 * 3600
UNDO_SIZE = 2048 * MIB  # kept for one workspace, or one job
STAGED_SIZE = 16 * 1024 * MIB  # by one call; a file that is moved counts
LISTED_CHANGES = 15  # in a question; the rest are a key away
DIFF_SIZE = 1 * MIB
SEARCHED_FOR_MASKS = 32 * MIB  # of one call's text files, each of at most DIFF_SIZE

# The terminal
LIVE_LINES = 8  # of a running call's output
DIFF_LINES = 24  # of a change that was not asked about
NAMED_FILES = 6  # of those that a request wrote
OFFERED_CHATS = 9  # by /resume

# Reading, previews and search
SCANNED_SIZE = 20 * MIB  # a larger file is previewed from samples
OUTLINE_CHARS = 1_800  # a preview without contents; an ordinary table needs a quarter of it
PREVIEW_CHARS = 2_500
PREVIEW_NAMES = 30  # of a folder
READING_TIME = 60
IMAGE_SIDE = 1_600  # pixels
PAGE_IMAGES = 3  # scanned pages in one result
DOCUMENT_SIZE = 50 * MIB  # fetch_url
LISTED_FILES = 200
COUNTED_FILES = 50_000
SEARCH_MATCHES = 50
SEARCH_COLLECTED = 2_000  # matches, of which the shallowest are shown
SEARCH_EXCERPT_CHARS = 200
SEARCH_TIME = 10

# Tools
TOOL_SOURCE_SIZE = 256 * KIB
TOOL_NAME_CHARS = 64
TOOL_TIME = 10  # unless the tool states its own
TOOL_TIME_MAX = 600
TOOL_MEMORY = 2048 * MIB
TOOL_OUTPUT = 16 * MIB
TOOL_PROCESSES = 128
TOOL_SCRATCH_SIZE = 512 * MIB  # /tmp
REQUIREMENT_CHARS = 200
INSTALL_TIME = 600  # for packages
TOOL_DEPTH = 4  # of tools that use tools
NESTED_CALLS = 10_000  # made by one script or tool
NESTED_OUTPUT_CHARS = 4_000  # once those have printed so much, no more is passed on
SCRIPT_TIME = 120
COMMAND_TIME = 30  # unless run_bash is asked for more
MACHINE_TIME = 600
PAGE_SIZE = 5 * MIB  # fetch_url
PROXY_HEAD_SIZE = 64 * KIB
PROXY_CONNECTIONS = 64
PROXY_WAIT_TIME = 30  # for a client's head, and for a host to accept
SANDBOX_MOUNTS = 1_500  # to hide or protect: bubblewrap takes 9,000 arguments, and a mask up to four
WARM_WORKERS = 8
MCP_TIME = 60  # for one call
MCP_START_TIME = 30
MCP_RETRY_TIME = 600  # at most, before a server that did not start is tried again
MCP_TOOLS = 1_000  # from one server
TOOLS_IN_PROMPT = 40
TOOLS_IN_FULL = 6  # of those; the others are listed without types or optional arguments
TOOLS_FOUND = 10  # by search_tools
NOTES_CHARS = 600  # of what an MCP server says of one tool's parameters
DESCRIPTION_CHARS = 160  # of each of the best matches there; the others get a third
LEARNED_WORDS = 120  # from the requests that a tool has served
TOOL_LIST_SIZE = 4_700  # learned tools in the prompt

# Building tools
BUILD_ROUNDS = 3
TESTER_ATTEMPTS = 2  # at a file that pytest can run and a do-nothing tool fails
NEAREST_TOOLS = 5  # shown to the coder
SLOW_TESTS = 12  # each test has the tool's own time, and all together this many times that
SAMPLE_CHARS = 2_000
SAMPLED_URLS = 3
BRIEFED_TURNS = 2  # before the request, for the coder and the tester
BRIEFED_RESULTS = 3
USER_EXAMPLES = 20

# Skills
SKILLS = 1_000  # in one folder
SKILL_NAME_CHARS = 50
SKILL_HEADER_CHARS = 16_000
SKILL_CHARS = 12_000  # of SKILL.md, in one result
SKILL_FILES = 5_000  # of one that is imported
SKILL_SIZE = 100 * MIB

# Jobs
JOB_NAME_CHARS = 64
JOB_WHEN_CHARS = 200
JOB_RUNS_KEPT = 200
JOB_LOG_CHARS = 100_000  # of one result, in the log and in news
DESKTOP_NEWS_CHARS = 600
WATCHED_CHARS = 2_000_000  # of a file that a job reads
WATCHED_LINES = 20_000  # names or matches that a job lists

# Memory
FACT_CHARS = 500  # one remembered fact, or one passage that a search finds
MEMORY_TOKENS = 1_200  # of a prompt, for what was remembered
RULES_TOKENS = 5_000  # and for the other rules
PASSAGES_FOUND = 10

# Reflection
REFLECTION_TURNS = 5
LEARNED_RULES = 20
RULE_CHARS = 200
EDITS = 5  # to the rules, in one reflection
REFLECTED_TURNS = 15
REFLECTED_CHATS = 200  # the last used, among which the project's are looked for
RECURRENCES = 3  # before a script becomes a tool
RECORDED_CHANGES = 500
REPLAYED_DECISIONS = 8
HOOK_TIME = 1
ROUTE_EVIDENCE = 3  # recorded requests that a route must agree with
REFLECTION_EXIT_TIME = 20

# The VM
GUEST_MEMORY_MIB = 8192
GUEST_CPUS = 4
GUEST_DISK_GB = 40
GUEST_LEAST_MEMORY_MIB = 1024
GUEST_LEAST_DISK_GB = 8
GUEST_MEMORY_SHARE = 0.6  # of the host's, unless the user asks for more
GUEST_BOOT_TIME = 900  # emulation on a busy host is that slow
GUEST_SHUTDOWN_TIME = 120
GUEST_COMMAND_TIME = 1800  # installing and copying
GUEST_COMMAND_OUTPUT = 1 * MIB
IMAGE_SIZE = 4096 * MIB
DOWNLOAD_ATTEMPTS = 3  # per mirror
DOWNLOAD_STALL_TIME = 60
COPIED_SIZE = 1024 * MIB
COPIED_FILES = 100_000
PULLED_SIZE = 128 * MIB
GUEST_PATH_SIZE = 4 * KIB
RELAY_BODY_SIZE = 2 * PROMPT_IMAGES_SIZE  # those in base64, and the text
RELAY_CONNECTIONS = 16
RELAY_STALL_TIME = 300
