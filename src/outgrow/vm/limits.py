"""The guest's sizes, and the limits on what comes out of it. Bytes and seconds unless the name says so."""

from outgrow.limits import KIB, MIB

MEMORY_MIB = 8192
CPUS = 4
DISK_GB = 40
LEAST_MEMORY_MIB = 1024
LEAST_DISK_GB = 8
MEMORY_SHARE = 0.6  # of the host's, unless the user asks for more

BOOT_TIME = 900  # emulation on a busy host is that slow
SHUTDOWN_TIME = 120
COMMAND_TIME = 1800  # installing and copying
COMMAND_OUTPUT = 1 * MIB

IMAGE_SIZE = 4096 * MIB
DOWNLOAD_ATTEMPTS = 3  # per mirror
DOWNLOAD_STALL_TIME = 60

COPIED_SIZE = 1024 * MIB
COPIED_FILES = 100_000
PULLED_SIZE = 128 * MIB
PATH_SIZE = 4 * KIB

RELAY_BODY_SIZE = 8 * MIB
RELAY_CONNECTIONS = 16
RELAY_STALL_TIME = 300
