"""`hf-lstmcrf export`: write a tagger as an ONNX graph."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..messages import get_logger

logger = get_logger(__name__)


def add_command(commands: Any) -> None:
    """Add `export` to the subparsers."""
    about = "Write a tagger as one ONNX graph, with all that it needs to tag sentences without torch."
    parser = commands.add_parser("export", help="export a tagger to ONNX", description=about)
    parser.add_argument("model", metavar="MODEL", help="a tagger's folder or Hub id")
    parser.add_argument("--output", metavar="DIR", type=Path, required=True, help="the folder for the export")
    parser.add_argument("--overwrite", action="store_true", help="replace an export that is already there")
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    """Load the tagger and export it."""
    from ..hub.output import claim_output, replacing
    from ..tagging.onnx_export import MODEL_TYPE, export
    from ..tagging.tagger import Tagger

    with claim_output(args.output, args.overwrite, MODEL_TYPE):
        tagger = Tagger.from_pretrained(args.model)
        with replacing(args.output) as folder:
            export(tagger, folder)
    logger.info("Wrote %s", args.output / "model.onnx")
    if tagger.has_context:
        logger.warning("The export tags sentence by sentence, without document context")
