.PHONY: manifests test-kubernetes

manifests: $(VENV)/.test
	$(PYTHON) cluster/render.py

# Without CONTEXT: in the lab, which needs root on Debian 12. With it: CONTEXT=kind-kind [IMAGE=one that its nodes can pull]
test-kubernetes: $(VENV)/.test
	PYTHON="$(PYTHON)" CONTEXT="$(CONTEXT)" IMAGE="$(IMAGE)" cluster/test.sh $(PYTEST_ARGS)
