import io
import re

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds
from tests.external import SHARED, needs_shared
from tests.io.cells import assert_same

LEVELS = """<nominal-desc><list-nom><num>1</num><label>red</label></list-nom>
<list-nom><num>2</num><label>rosé</label></list-nom></nominal-desc>"""
XML = f"""<assofile><individus>
<stindiv><name>AA00</name><label>"first"</label></stindiv><stindiv><name>AA01</name></stindiv>
</individus><variables>
<stvar><ident><label>c</label></ident><continue/></stvar>
<stvar><ident><label>i</label></ident><inter-cont/></stvar>
<stvar><ident><label>n</label></ident><nominal>{LEVELS}</nominal></stvar>
<stvar><ident><label>s</label></ident><mult_nominal>{LEVELS}</mult_nominal></stvar>
<stvar><ident><label>m</label></ident><mult_nominal_Modif>{LEVELS}</mult_nominal_Modif></stvar>
</variables><indiv_mat><ligmat>
<valmat><val_conti>0.30000000000000004</val_conti></valmat>
<valmat><val_interv><pmin>-1.5</pmin><pmax>2</pmax></val_interv></valmat>
<valmat><val_nomina>2</val_nomina></valmat>
<valmat><val_modal>2</val_modal><val_modal>1</val_modal></valmat>
<valmat><val_list_modal><no_moda>2</no_moda><frequency>0.999</frequency></val_list_modal></valmat>
</ligmat><ligmat>{"<valmat><NA>NA</NA></valmat>" * 4}<valmat><NU>NU</NU></valmat></ligmat>
</indiv_mat></assofile>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "Iso_8859-1"])
def test_every_type_of_variable(encoding):
    content = f'<?xml version="1.0" encoding="{encoding}"?>{XML}'.encode(encoding)
    expected = {
        "c": [0.1 + 0.2, np.nan],
        "i": pds.interval_array([-1.5, None], [2, None]),
        "n": pd.Categorical(["rosé", None], ["red", "rosé"]),
        "s": pds.set_array([["red", "rosé"], None]),
        "m": pds.modal_array([{"rosé": 1}, None]),
    }
    assert_same(pds.read_sodas(io.BytesIO(content)), pd.DataFrame(expected, ["first", "AA01"]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-1.5", "3", "column 'i': cannot read '3 2' in row 'first': lower > upper"),
        ("<val_modal>1", "<val_modal>7", "column 's'.*row 'first'.*no category"),
        ("val_conti", "val_modal", "column 'c'.*one <val_conti>"),
        ("<valmat><NU>NU</NU></valmat>", "", "row 'AA01' has 4 cells for 5"),
        ("indiv_mat", "dist_mat", "0 rows of values"),
        ("assofile", "html", "<html>"),
        ("</assofile>", "", "not well-formed"),
    ],
)
def test_a_malformed_file_is_named(old, new, message):
    with pytest.raises(ValueError, match=message):
        pds.read_sodas(io.StringIO(XML.replace(old, new)))


def test_an_external_entity_is_not_followed(tmp_path):
    (tmp_path / "label.txt").write_text("outside")
    doctype = f'<!DOCTYPE assofile [<!ENTITY e SYSTEM "{(tmp_path / "label.txt").as_uri()}">]>'
    with pytest.raises(ValueError, match="entity"):
        pds.read_sodas(io.StringIO(doctype + XML.replace("AA01", "&e;")))


@needs_shared
@pytest.mark.parametrize(
    ("name", "label", "shape", "missing"),
    [("cars", "New Fabia", (30, 12), 0), ("wine", "Ausone", (23, 28), 11 + 14)],
)
def test_real_files(name, label, shape, missing):
    path = SHARED / "formats" / f"{name}.xml"
    frame = pds.read_sodas(path)
    assert (frame.index[0], frame.shape, frame.isna().sum().sum()) == (label, shape, missing)
    values = frame.to_numpy().ravel()
    bounds = [b for v in values if isinstance(v, pds.IntervalValue) for b in (v.lower, v.upper)]
    assert bounds == [float(b) for b in re.findall("<pm..>([^<]*)", path.read_text("latin-1"))]
