from backend_checks import BackendChecks
from support import ProgramTest, main


class Cpu(BackendChecks, ProgramTest):
    tight_memory = "1M"


if __name__ == "__main__":
    main()
