.PHONY: manifests test-kubernetes

manifests: setup ## Write cluster/*/*.yaml from the pods' definition
	$(PYTHON) cluster/render.py

# Without CONTEXT: in the lab, which needs root on Debian 12. With it: CONTEXT=kind-kind [IMAGE=one that its nodes can pull]
test-kubernetes: setup ## Run searches on real pods
	PYTHON="$(PYTHON)" CONTEXT="$(CONTEXT)" IMAGE="$(IMAGE)" cluster/test.sh $(PYTEST_ARGS)
