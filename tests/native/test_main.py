import re
import subprocess
import sys

from ri_stream.native.__main__ import PACKAGE

EXTRAS = ["boto3", "dask", "fastavro", "google", "langchain_core", "pyarrow", "sklearn"]


def test_every_kernel_is_found_without_the_extras():
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({EXTRAS}))\n"
        "from ri_stream.native.__main__ import all_kernels\n"
        "print(len(all_kernels()))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    source = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    assert int(done.stdout) == len(re.findall(r"^@(float_)?kernel$|^\w+ = kernel\(", source, re.M))
