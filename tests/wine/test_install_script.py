"""scripts/install.ps1, in PowerShell for Linux, with functions in the place of the registry and of the download."""

import pytest

from lab import ROOT

POWERSHELL = ROOT / ".tools/wine/powershell/bin/pwsh"
SCRIPT = """
function Get-ItemPropertyValue { $env:MACHINE }
function Invoke-WebRequest([switch] $UseBasicParsing, $Uri, $OutFile) {
    if ($Uri -notlike '*/checksums.txt') { Write-Host $Uri }
    'x64', 'arm64' | ForEach-Object { ('0' * 64) + "  cempala-windows-$_.exe" } | Set-Content $OutFile
}
& $env:INSTALLER -From release
"""


@pytest.mark.parametrize(("machine", "build"), [("AMD64", "x64"), ("ARM64", "arm64")])
def test_the_machines_own_build_is_fetched_even_from_an_emulated_shell(lab, machine, build):
    env = {"MACHINE": machine, "PROCESSOR_ARCHITECTURE": "AMD64", "INSTALLER": str(ROOT / "scripts/install.ps1")}
    ran = lab.run(POWERSHELL, "-NoProfile", "-File", lab.write("test.ps1", SCRIPT), env=env, check=False)
    assert ran.stdout.split() == [f"release/cempala-windows-{build}.exe"]
    assert ran.returncode == 1 and "SHA-256" in ran.stderr
