<#
.SYNOPSIS
Gets a cempala binary and lets it install itself. Other arguments go to `cempala install`.
.PARAMETER From
A release's base URL. Without one, Cempala is built from this checkout.
.PARAMETER Uninstall
Runs `cempala uninstall` instead.
#>
[CmdletBinding(PositionalBinding = $false)]
param(
    [string] $From = $env:CEMPALA_RELEASE_URL,
    [switch] $Uninstall,
    [Parameter(ValueFromRemainingArguments = $true)] [string[]] $Options = @()
)
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'

function Get-Release([string] $Base, [string] $Folder) {
    # This process's own variable says x86 or AMD64 where it is emulated, as when Git Bash starts it on ARM.
    $machine = 'HKLM:\SYSTEM\CurrentControlSet\Control\Session Manager\Environment'
    $processor = Get-ItemPropertyValue -LiteralPath $machine -Name PROCESSOR_ARCHITECTURE
    $asset = switch ($processor) {
        'AMD64' { 'cempala-windows-x64.exe' }
        'ARM64' { 'cempala-windows-arm64.exe' }
        default { throw "There is no build for the processor '$processor'." }
    }
    $checksums = Join-Path $Folder 'checksums.txt'
    Invoke-WebRequest -UseBasicParsing -Uri "$Base/checksums.txt" -OutFile $checksums
    $pattern = '^([0-9a-f]{64})\s+\*?' + [regex]::Escape($asset) + '\s*$'
    $listed = Select-String -LiteralPath $checksums -Pattern $pattern | Select-Object -First 1
    if (-not $listed) { throw "$Base/checksums.txt does not list $asset; nothing was installed." }
    $binary = Join-Path $Folder 'cempala.exe'
    Invoke-WebRequest -UseBasicParsing -Uri "$Base/$asset" -OutFile $binary
    $expected = $listed.Matches[0].Groups[1].Value
    $actual = (Get-FileHash -LiteralPath $binary -Algorithm SHA256).Hash
    if ($actual -ne $expected) {
        throw "$asset has the wrong SHA-256; nothing was installed. Expected $expected, found $actual."
    }
    $binary
}

function Build-Checkout([string] $Folder) {
    $package = if ($PSScriptRoot) { Join-Path $PSScriptRoot '../cempala-cli' }
    if (-not $package -or -not (Test-Path -LiteralPath $package)) {
        throw "Run this script from a checkout, or give a release's base URL with -From."
    }
    if (-not (Get-Command cargo -ErrorAction SilentlyContinue)) {
        throw "Building needs cargo. Install Rust, or give a release's base URL with -From."
    }
    cargo install --locked --path $package --root $Folder | Out-Host
    if ($LASTEXITCODE -ne 0) { throw 'The build failed; nothing was installed.' }
    (Get-ChildItem -LiteralPath (Join-Path $Folder 'bin') -Filter 'cempala*').FullName
}

$scratch = Join-Path ([IO.Path]::GetTempPath()) "cempala-$([guid]::NewGuid())"
New-Item -ItemType Directory -Path $scratch | Out-Null
try {
    $binary = if ($From) { Get-Release $From.TrimEnd('/') $scratch } else { Build-Checkout $scratch }
    $action = if ($Uninstall) { 'uninstall' } else { 'install' }
    & $binary $action @Options
    # Not `exit`, which would close the window of someone who piped this script to Invoke-Expression.
    if ($LASTEXITCODE -ne 0) { throw "cempala $action ended with code $LASTEXITCODE." }
} finally {
    Remove-Item -LiteralPath $scratch -Recurse -Force -ErrorAction SilentlyContinue
}
